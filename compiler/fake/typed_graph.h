// A graph of ATen ops in which every node has its fake value.
#ifndef MATCHSTICK_COMPILER_FAKE_TYPED_GRAPH_H_
#define MATCHSTICK_COMPILER_FAKE_TYPED_GRAPH_H_

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/fake/tensor.h"
#include "ir/ir.h"

namespace matchstick::compiler {

inline constexpr std::string_view kAten = "torch.ops.aten.";
// A node that stands for a symbolic size.
inline constexpr std::string_view kSizeTarget = "matchstick.size";

// What a call of LibTorch does beside yielding a value. The positions are those of its arguments.
struct Effects {
  std::vector<int> writes;
  int aliases = -1;      // Its result is a view of this argument, or this argument itself.
  bool ordered = false;  // It draws random numbers, checks something, or has effects that nobody has described.
  int host = -1;         // It is not called through the dispatcher, but is this function of the host language.
};

struct Facts {
  Fake value;
  bool opaque = false;  // No rule gave the value, and LibTorch runs the node.
  std::string why;      // Why not. Empty where a pass chose that call.
  Effects effects;
  std::string op;  // The op of the traced graph that it came from, and that node's name.
  std::string origin;
};

// Every optional decision of the compiler asks a gate first, so that a bisection can name the exact one: whether to
// make the decision called `name` at the place called `use`. It is asked only where the answer matters.
using Gate = std::function<bool(const std::string& name, const std::string& use)>;

// Who may multiply matrices on a CPU: our own routine, the BLAS of LibTorch's own op, or oneDNN.
enum class Multiplier { kRoutine, kBlas, kOneDnn };

// What all the graphs of one compilation share.
struct Context {
  // Whether its kernels are CUDA's.
  bool IsGpu(const Device& device) const { return all_on_gpu || device.kind == Device::Kind::kCuda; }

  Shapes shapes;
  Gate gate = [](const std::string& /*name*/, const std::string& /*use*/) { return true; };
  DType default_dtype = DType::kFloat32;
  bool deterministic = false;
  bool has_onednn = false;
  bool pairs_bfloat16 = false;  // Our routines multiply bfloat16 as it is, and not as float32.
  bool all_on_gpu = false;
  // The fastest first, for products of this dtype with many rows or with few.
  std::function<std::vector<Multiplier>(DType, bool skinny)> multipliers = [](DType /*dtype*/, bool /*skinny*/) {
    return std::vector{Multiplier::kBlas};
  };
  bool reads_storage = false;  // Some op looks at a storage behind its tensor's back, as as_strided does.
  // The results from this position on are only saved for a backward graph, and may have any strides.
  size_t fixed_results = SIZE_MAX;
  int storages = 0;
  int names = 0;
};

class TypedGraph {
 public:
  explicit TypedGraph(Context& context) : context_(&context) {}

  void Add(Node node, Facts facts);
  // Forgets the nodes from this position on.
  void Truncate(size_t count);
  void SetResult(Argument result) { graph_.result = std::move(result); }

  const Graph& graph() const { return graph_; }
  size_t size() const { return facts_.size(); }
  const Node& node(size_t position) const { return graph_.nodes[position]; }
  const Facts& facts(size_t position) const { return facts_[position]; }
  size_t PositionOf(const std::string& name) const;
  // A constant other than an integer has the kind kNone.
  Fake ValueOf(const Argument& argument) const;
  Context& context() const { return *context_; }
  Shapes& shapes() const { return context_->shapes; }
  bool IsOn(const std::string& gate, const std::string& use) const { return context_->gate(gate, use); }

  FakeTensor NewTensor(DType dtype, Device device, const Exprs& sizes, const Exprs& strides) const;
  // Gives each tensor and object of the value a foreign storage of its own, in `group` if that is not negative.
  Fake WithNewStorages(Fake value, int group = -1) const;

 private:
  Context* context_;
  Graph graph_;
  std::vector<Facts> facts_;
  std::unordered_map<std::string, size_t> positions_;
};

// "add.Tensor" for torch.ops.aten.add.Tensor. Other targets are unchanged.
std::string ShortName(const std::string& target);
// "add.Tensor at model.py:7", or the op alone where the line is unknown.
std::string OpAt(const std::string& op, const SourceLine& source);
// One line a node, for people.
std::string ToString(const TypedGraph& graph);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_FAKE_TYPED_GRAPH_H_
