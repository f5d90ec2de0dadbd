// A case: a graph, the calls made to it, and everything around them that a failure may depend on. It is a value, and
// holds all that is needed to write a script.
#ifndef MATCHSTICK_MINIFIER_CASE_CASE_H_
#define MATCHSTICK_MINIFIER_CASE_CASE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ir/graph.h"
#include "minifier/case/tensor.h"

namespace matchstick {

using Keywords = std::vector<Keyword>;

std::optional<Argument> FindOption(const Keywords& options, const std::string& name);
// Without a value, it removes the option.
void SetOption(Keywords& options, const std::string& name, const std::optional<Argument>& value);

// A statement that sets a config or some global state.
struct Setting {
  bool operator==(const Setting&) const = default;
  // What it assigns or calls, such as torch._inductor.config.cpp.simdlen or torch.set_num_threads.
  std::string name() const { return statement.substr(0, statement.find_first_of(" =(")); }

  std::string statement;
};

// What a node held in one call: a plain tensor, a tensor subclass, or else a Python expression.
struct Value {
  bool operator==(const Value&) const = default;
  bool is_tensor() const { return code.empty(); }
  bool is_subclass() const { return !parts.empty(); }

  Tensor tensor;  // For a subclass: its flags, and a plain tensor that could stand in for it.
  std::string code;
  std::vector<Tensor> parts;  // The plain tensors inside a subclass. `code` builds it of them, as $0, $1 and so on.
};

// One run of autograd's engine. A differentiable one is followed by a backward through its gradients.
enum class BackwardPass { kPlain, kRetained, kDifferentiable };

struct Call {
  bool operator==(const Call&) const = default;

  // By node. Every input has one; other nodes have theirs once the case is observed, and can then be cut.
  std::map<std::string, Value> values;
  std::vector<std::string> modes;  // Context managers around the call, such as torch.no_grad().
  std::vector<std::string> setup;  // Statements before it, such as a change to a global.
  bool backward = false;
  std::vector<BackwardPass> passes;  // Those of the backward. None stands for a plain one.
  NodeSet overwritten;               // The inputs and outputs that are changed in place before it.
  NodeSet retained;                  // The outputs that keep their gradients.
  bool forward_mode = false;         // Its inputs are dual tensors.
};

// The syntax tree of a piece of Python is made by Python's own `ast`, with what an eager run saw of each expression.
struct SyntaxNode {
  bool operator==(const SyntaxNode&) const = default;

  std::string type;   // The class in `ast`: If, Call, Name.
  std::string field;  // Its place in its parent: body, args, test.
  size_t parent = 0;
  size_t begin = 0;  // In bytes.
  size_t end = 0;
  std::string name;      // Of a variable, attribute, parameter, keyword or definition.
  bool stored = false;   // It is assigned to or deleted, not read.
  bool skipped = false;  // It is an expression that never ran.
  std::string value;     // Its first value as an expression, where that can be written.
};

struct Syntax {
  bool operator==(const Syntax&) const = default;

  std::string text;               // What the spans refer to: the source, tidied.
  std::vector<SyntaxNode> nodes;  // Parents first. The first is the module.
};

// Top-level Python source that a script includes if it mentions one of `provides`: an import, the user's own function,
// the registration of a custom op.
struct Definition {
  bool operator==(const Definition&) const = default;

  std::vector<std::string> provides;
  std::string text;
  std::string note;                // For the script's header: what is extracted or imported from the user's program.
  bool state = false;              // It builds objects, which each run that is compared needs afresh.
  std::vector<SyntaxNode> syntax;  // Of `text`, in an observed case whose source is reduced.
};

// What a script compares between compiled and eager.
enum class Aspect {
  kNone,
  kOutputs,
  kInputs,  // The numbers and tensors that a call changes.
  kGradients,
  kAliasing,
  kActivations,  // The gradients of outputs.
  kTangents,
  kException,
  kState,  // Anything that is no number: a length, the keys of a dict, a text.
  kTypes,
  kStrides,
  kRandom,
  kProgram,  // All that the compiled calls of a whole script return.
};

// Whether two aspects show the same kind of wrong result.
bool Alike(Aspect left, Aspect right);

// A replay variant: one of the forms in which a failing program can be run again.
struct Variant {
  enum class Form { kDynamoGraph, kAtenGraph, kExportedGraph, kTorchCalls, kSource, kScript };

  bool operator==(const Variant&) const = default;

  Form form = Form::kDynamoGraph;
  std::string label;  // For the user. Two variants may have the same.
  int id = 0;         // Unique in its capture, from 1. It is 0 in what an earlier release stored.
};

// Where a process that filled the compile cache differed from the one that failed.
struct EarlierProcess {
  bool operator==(const EarlierProcess&) const = default;
  bool exists() const { return !definitions.empty() || !settings.empty(); }

  std::vector<Definition> definitions;
  std::vector<Setting> settings;
};

// The process group that a script starts if it mentions `world` or torch.distributed.
struct World {
  bool operator==(const World&) const = default;

  int size = 0;  // 0 if the program had none.
  int rank = 0;  // Of the process that fails.
  std::string backend = "gloo";
  bool real = false;     // The script forks the other ranks. Otherwise the group is fake.
  std::set<int> others;  // The ranks that run the graph's other part, as `OtherPart` names it.
};

// The graph is the body of a loop that the tracer had unrolled.
struct Loop {
  bool operator==(const Loop&) const = default;

  int rounds = 0;                                            // 0 if it is not.
  std::vector<std::pair<std::string, std::string>> carried;  // An input, and the node that it takes in the next round.
};

struct Case {
  bool operator==(const Case&) const = default;

  Variant variant;
  Graph graph;
  std::vector<Call> calls;
  std::map<std::string, Storage> storages;
  std::vector<Definition> definitions;
  bool source_level = false;  // The graph is one call of a definition, and it is the definitions that shrink.
  NodeSet focus;              // If there are any, the case is these nodes alone, once their inputs have been observed.
  Loop loop;

  std::string compiler = "torch.compile";  // Or one of EntryPoints.
  Keywords options;                        // Of that.
  std::vector<Setting> settings;
  std::map<std::string, std::string> environment;
  World world;
  bool marks_dynamic = false;  // Symbolic inputs are marked, and so are symbolic from the first call.

  NodeSet differentiated;       // The outputs that a backward call sends a gradient into.
  bool unit_gradients = false;  // Those gradients are ones, not seeded values.
  bool complex_loss = false;    // One of those outputs may be complex.

  Aspect aspect = Aspect::kNone;
  std::string expression;  // If set, only this is compared. `$0` is the first argument, and `$out` the result.
  bool catches = false;    // The calls may raise, and it is no failure if they do.
  double tolerance = 0.01;
  bool warm = false;  // The calls are made twice, so that the second compile is served from the caches.
  EarlierProcess earlier;
  int attempts = 1;                      // How often a flaky failure is tried.
  int time_limit = 0;                    // Seconds, for a hang.
  int64_t memory_limit = 0;              // Bytes, for an OOM.
  bool limits_gpu = false;               // It is a GPU's memory that runs out.
  std::map<std::string, double> limits;  // Those of any other check, by its name.

  bool observed = false;  // The values of the nodes other than inputs are current.
};

// The variable that makes a GPU's fault surface at the launch of the kernel that has it.
inline constexpr const char* kSynchronousLaunches = "CUDA_LAUNCH_BLOCKING";

// What the definition of a whole script provides.
inline constexpr const char* kWholeScript = "program";

inline bool IsRolled(const Case& subject) { return subject.loop.rounds > 0 && subject.focus.empty(); }
inline bool IsWholeScript(const Case& subject) { return subject.variant.form == Variant::Form::kScript; }
// Whether it runs the user's own statements, and more than just what one call was seen to run.
inline bool NeedsConfining(const Case& subject) {
  return IsWholeScript(subject) || (subject.source_level && subject.aspect != Aspect::kNone);
}
// Whether the symbol of an input is the code of a Dim that torch.export was given.
inline bool IsExportDim(const std::string& symbol) { return symbol.find("torch.export.Dim") != std::string::npos; }
bool HasBackward(const Case& subject);
// Whether it takes a tensor subclass, or makes one of PyTorch's own.
bool HasSubclasses(const Case& subject);
// Visits the tensor that each call passes for each input, or the parts of a subclass.
void VisitInputTensors(const Case& subject, absl::FunctionRef<void(const Node&, const Tensor&)> visit);
void RewriteInputTensors(Case& subject, absl::FunctionRef<void(const Node&, Tensor&)> rewrite);
// The different tensors that the inputs make of each storage.
std::map<std::string, std::vector<Tensor>> InputViews(const Case& subject);

// Drops the inputs, subgraphs, values and storages that nothing uses, and repeated outputs.
void Tidy(Case& subject);
// Drops the values of all nodes but inputs. For after an edit that may have changed them.
void ForgetObservations(Case& subject);
std::set<std::string> Blobs(const Case& subject);

inline constexpr int kMostRealRanks = 8;
inline constexpr int64_t kMaxNodes = 1'000'000;

// Checks all that the emitter and the reductions rely on, for a case that was read from disk.
absl::Status VerifyCase(const Case& subject);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_CASE_H_
