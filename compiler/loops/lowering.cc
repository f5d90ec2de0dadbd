// From nodes to kernels. Views need no lowering: their strides and offset are in the index of each load.
#include <algorithm>
#include <utility>

#include "compiler/loops/axes.h"
#include "compiler/loops/formulas.h"
#include "compiler/loops/reader.h"
#include "compiler/loops/schedule.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// A kernel that is being written, over the elements of some tensor.
struct Stage {
  Stage(Reader& reader, const Facts& facts, const FakeTensor& domain, const Shapes& shapes, const Dims& reduced = {})
      : reader(reader), shapes(shapes), at(domain.rank(), 0) {
    kernel = {.device = domain.device, .ops = {facts.op}, .origin = facts.origin};
    for (const int64_t dim : OrderOf(domain, shapes)) {
      if (domain.sizes[dim] == 1) continue;
      kernel.axes.push_back({shapes.Simplify(domain.sizes[dim]), std::ranges::binary_search(reduced, dim)});
      at[dim] = kernel.Variable(kernel.axes.size() - 1);
    }
  }

  // The last of `indices` go with the tensor's dimensions, as in broadcasting.
  Value Read(const FakeTensor& tensor, const Exprs& indices) {
    return reader.Read(body, kernel, tensor, indices, avoided);
  }
  Value Read(const FakeTensor& tensor) { return Read(tensor, at); }

  Kernel Finish(const FakeTensor& target, const Exprs& indices, Value value, Op op = Op::kStore) {
    if (!kernel.Reduces()) value = NeedingEveryCheck(value, PositionOf(target, indices));
    body.Add({.op = op,
              .dtype = target.dtype,
              .operands = {value.To(target.dtype).id},
              .index = shapes.Simplify(PositionOf(target, indices)),
              .buffer = target.storage->id});
    kernel.code = body.code();
    Normalise(kernel);
    return kernel;
  }

  // An index into a dimension of size 1, or into a constant, is in no address. It must be checked all the same.
  Value NeedingEveryCheck(Value value, const Expr& position) {
    const std::vector<Instruction> code = body.code();
    std::vector<bool> needed(code.size());
    for (const int input : Inputs({.operands = {value.id}, .index = position})) needed[input] = true;
    for (int i = static_cast<int>(code.size()) - 1; i >= 0; --i) {
      if (!needed[i] && code[i].op != Op::kChecked) continue;
      if (!needed[i]) value = Select(Value{&body, i} < 0, value, value);
      for (const int input : Inputs(code[i])) needed[input] = true;
    }
    return value;
  }

  Reader& reader;
  const Shapes& shapes;
  Exprs at;  // The present point, by dimension.
  Kernel kernel;
  Body body;
  std::set<int> avoided;
};

Value Filler(const Call& call, Stage& stage, const FakeTensor& result) {
  if (call.op() != "arange") {
    const int64_t plain = call.op().find("ones") != std::string::npos ? 1 : 0;
    return ValueOfNumber(stage.body, call.Scalar(call.op() == "scalar_tensor" ? "s" : "fill_value", plain),
                         result.dtype);
  }
  const Number start = call.Scalar("start", 0);
  const Number step = call.Scalar("step", 1);
  if (start.dtype == DType::kInt64 && step.dtype == DType::kInt64)
    return stage.body.Whole(result.dtype, start.whole + step.whole * stage.at[0]);
  const auto real = [&](const Number& each) { return ValueOfNumber(stage.body, each, DType::kFloat64); };
  return real(start) + real(step) * stage.body.Whole(DType::kFloat64, stage.at[0]);
}

// The element of `self` that the present point of an advanced index picks.
Exprs Picked(const AdvancedIndex& index, const FakeTensor& self, Stage& stage) {
  const auto first = stage.at.begin() + index.first;
  const Exprs among(first, first + index.indices[0].rank());
  Exprs picked(self.rank());
  for (size_t i = 0; i < index.indexed.size(); ++i) {
    const int64_t dim = index.indexed[i];
    picked[dim] = stage.body.Checked(stage.Read(index.indices[i], among), self.sizes[dim], /*wraps=*/true);
  }
  for (int64_t i = 0; i < std::ssize(index.others); ++i)
    picked[index.others[i]] = stage.at[i < index.first ? i : i + among.size()];
  return picked;
}

Value Fetched(const Call& call, Stage& stage) {
  const FakeTensor self = call.Tensor(call.op() == "embedding" ? "weight" : "self");
  Exprs at = stage.at;
  const auto checked = [&](const char* name, const Exprs& where, int64_t dim) {
    return stage.body.Checked(stage.Read(call.Tensor(name), where), self.sizes[dim], /*wraps=*/false);
  };
  if (call.op() == "embedding") {
    at = {checked("indices", Exprs(at.begin(), at.end() - 1), 0), at.back()};
  } else if (call.op() == "flip") {
    for (const int64_t dim : call.Ints("dims").empty() ? Dims() : call.ReducedDims("dims", self.rank()))
      at[dim] = self.sizes[dim] - 1 - at[dim];
  } else if (call.Has("dim")) {
    const int64_t dim = call.Dim("dim", self.rank());
    at[dim] = checked("index", call.op() == "gather" ? at : Exprs{at[dim]}, dim);
  } else {
    at = Picked(ReadAdvancedIndex(call), self, stage);
  }
  return stage.Read(self, at);
}

Op ReductionOp(const std::string& op, DType dtype) {
  if (op == "prod" || op == "all") return dtype == DType::kBool ? Op::kMinimum : Op::kProduct;
  if (op == "sum" || op == "mean" || op == "any") return dtype == DType::kBool ? Op::kMaximum : Op::kSum;
  return op.ends_with("max") ? Op::kMaximum : Op::kMinimum;
}

class Lowering {
 public:
  explicit Lowering(Schedule& schedule) : schedule_(schedule), graph_(*schedule.graph), reader_(schedule) {}

  void LowerNode(size_t position) {
    const Node& node = graph_.node(position);
    const Facts& facts = graph_.facts(position);
    const std::optional<Family> family = FamilyOf(graph_, position);
    Register(facts.value);
    if (facts.opaque || family == Family::kLibrary) return AddCall(position);
    if (!family || family == Family::kFree || facts.value.tensor.numel() == 0) return;
    const Call call(node, FindRule(node.target)->signature, graph_);
    if (family == Family::kReduction) return Reduce(call, facts);
    if (family == Family::kMutation) return call.op() == "copy_" ? CopyInto(call, facts) : Scatter(call, facts);
    if (call.op().find("empty") != std::string::npos) return;

    const FakeTensor& result = facts.value.tensor;
    Stage stage(reader_, facts, result, graph_.shapes());
    const auto compute = [&] {
      if (family == Family::kCopy) return stage.Read(call.Tensor("self"));
      if (family == Family::kFill) return Filler(call, stage, result);
      if (family == Family::kIndexing) return Fetched(call, stage);
      return ComputePointwise(call, stage.body, [&](const FakeTensor& operand) { return stage.Read(operand); });
    };
    const Kernel kernel = stage.Finish(result, stage.at, compute());
    Add(kernel);
    if (kernel.code.back().index == FlatIndex(kernel)) reader_.OfferForInlining(result.storage->id);
  }

 private:
  void Register(const Fake& value) {
    if (value.tensor.storage) schedule_.buffers.try_emplace(value.tensor.storage->id, value.tensor);
    for (const Fake& item : value.items) Register(item);
  }

  void Add(Task task) {
    schedule_.tasks.push_back(std::move(task));
    reader_.NoteWrites(schedule_.tasks.back().writes);
  }
  void Add(Kernel kernel) { Add(schedule_.TaskFor(std::move(kernel))); }

  void AddCall(size_t position) {
    const Facts& facts = graph_.facts(position);
    Task task = {.node = position,
                 .reads = GroupsOfOperands(graph_, position),
                 .writes = GroupsWrittenBy(graph_, position),
                 .ordered = facts.effects.ordered};
    task.writes.merge(GroupsOf(facts.value));
    Add(std::move(task));
  }

  void Reduce(const Call& call, const Facts& facts) {
    const FakeTensor self = call.Tensor("self");
    const Dims dims = call.ReducedDims("dim", self.rank());
    Stage stage(reader_, facts, self, graph_.shapes(), dims);
    const DType dtype = ReductionDType(call);
    // Eager does not round a mean's operand to the dtype asked for.
    Value value = stage.Read(self)
                      .To(call.op() == "mean" ? Widened(dtype) : dtype)
                      .To(dtype == DType::kBool ? DType::kInt32 : Widened(dtype));
    if (stage.kernel.Reduces())
      value = stage.body.Add({.op = ReductionOp(call.op(), dtype), .dtype = value.dtype(), .operands = {value.id}});
    if (call.op() == "mean") value = value / stage.body.Whole(value.dtype(), stage.kernel.RowLength());
    Exprs kept;
    for (int64_t dim = 0; dim < self.rank(); ++dim) {
      if (call.Flag("keepdim") || !std::ranges::binary_search(dims, dim)) kept.push_back(stage.at[dim]);
    }
    Kernel kernel = stage.Finish(facts.value.tensor, kept, value);
    kernel.splits = WantsSplitting(kernel, schedule_) && graph_.IsOn("split_reduction", facts.origin);
    Add(std::move(kernel));
  }

  // A point may read what it overwrites. If it reads any other part of that memory, the values go by way of a buffer.
  void CopyInto(const Call& call, const Facts& facts) {
    const FakeTensor self = call.Tensor("self");
    Stage stage(reader_, facts, self, graph_.shapes());
    const Value value = stage.Read(call.Tensor("src"));
    Kernel kernel = stage.Finish(self, stage.at, value);
    const Instruction store = kernel.code.back();
    const auto clashes = [&](const Instruction& each) {
      return each.op == Op::kLoad && schedule_.GroupOf(each.buffer) == self.storage->group &&
             (each.buffer != store.buffer || each.index != store.index);
    };
    if (std::ranges::any_of(kernel.code, clashes)) {
      const int spare = schedule_.AddBuffer(self.dtype, self.device, kernel.Rows()).storage->id;
      kernel.code.back().buffer = spare;
      kernel.code.back().index = FlatIndex(kernel);
      Add(kernel);
      kernel.code = {{.op = Op::kLoad, .dtype = self.dtype, .index = FlatIndex(kernel), .buffer = spare}, store};
      kernel.code.back().operands = {0};
    }
    Add(std::move(kernel));
  }

  void Scatter(const Call& call, const Facts& facts) {
    const FakeTensor self = call.Tensor("self");
    const std::optional<AdvancedIndex> index =
        call.Has("indices") ? std::optional(ReadAdvancedIndex(call)) : std::nullopt;
    const Exprs sizes = index ? index->sizes : call.Tensor("index").sizes;
    const FakeTensor domain = {.device = self.device, .sizes = sizes, .strides = ContiguousStrides(sizes)};
    Stage stage(reader_, facts, domain, graph_.shapes());
    stage.avoided = {self.storage->group};
    Exprs at = index ? Picked(*index, self, stage) : stage.at;
    if (!index) {
      const int64_t dim = call.Dim("dim", self.rank());
      at[dim] = stage.body.Checked(stage.Read(call.Tensor("index")), self.sizes[dim], /*wraps=*/false);
    }
    const bool adds = call.op() == "scatter_add_" || call.Flag("accumulate");
    Add(stage.Finish(self, at, stage.Read(call.Tensor(index ? "values" : "src")), adds ? Op::kAddTo : Op::kStore));
  }

  Schedule& schedule_;
  const TypedGraph& graph_;
  Reader reader_;
};

}  // namespace

Schedule Lower(const TypedGraph& graph, bool all_on_gpu) {
  Schedule schedule = {.graph = &graph, .all_on_gpu = all_on_gpu, .lasting = GroupsOfInputsAndResults(graph)};
  Lowering lowering(schedule);
  for (size_t position = 0; position < graph.size(); ++position) lowering.LowerNode(position);
  RemoveDeadStores(schedule);
  return schedule;
}

}  // namespace matchstick::compiler
