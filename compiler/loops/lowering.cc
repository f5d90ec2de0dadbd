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

// It goes by the op that the user called, and not by what that was decomposed into.
KernelError ErrorOf(const Facts& facts) {
  static const auto& positional =
      *new std::vector(Targets("gather scatter.src scatter.value scatter_add scatter_.src scatter_.value scatter_add_ "
                               "scatter_reduce.two max_unpool2d max_unpool3d masked_scatter"));
  return std::ranges::count(positional, facts.op, ShortName) > 0 ? kBadPosition : kBadIndex;
}

// A kernel that is being written, over the elements of some tensor.
struct Stage {
  Stage(Reader& reader, const Facts& facts, const FakeTensor& domain, const Shapes& shapes, const Dims& reduced = {})
      : reader(reader), shapes(shapes), error(ErrorOf(facts)), at(domain.rank(), 0) {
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

  // The position that an element of an index tensor gives.
  Expr Checked(const FakeTensor& index, const Exprs& indices, const Expr& size, bool wraps = false) {
    return body.Checked(Read(index, indices), size, wraps, error);
  }

  Kernel Finish(const FakeTensor& target, const Exprs& indices, Value value, Op op = Op::kStore,
                const char* name = "") {
    if (!kernel.Reduces()) value = NeedingEveryCheck(value, PositionOf(target, indices));
    body.Add({.op = op,
              .dtype = target.dtype,
              .operands = {value.To(target.dtype).id},
              .index = shapes.Simplify(PositionOf(target, indices)),
              .buffer = target.storage->id,
              .name = name});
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
  KernelError error;
  Exprs at;  // The present point, by dimension.
  Kernel kernel;
  Body body;
  std::set<int> avoided;
};

// What the ops that make each element of their result on its own compute.

Value Formulated(const Call& call, Stage& stage, DType /*dtype*/) {
  return ComputePointwise(call, stage.body, [&](const FakeTensor& operand) { return stage.Read(operand); });
}

Value Unchanged(const Call& call, Stage& stage, DType /*dtype*/) { return stage.Read(call.Tensor("self")); }

template <int kValue>
Value Uniform(const Call& /*call*/, Stage& stage, DType dtype) {
  return stage.body.Whole(dtype, kValue);
}

Value GivenNumber(const Call& call, Stage& stage, DType dtype) {
  return ValueOfNumber(stage.body, call.Scalar(call.Has("s") ? "s" : "fill_value"), dtype);
}

Value Counted(const Call& call, Stage& stage, DType dtype) {
  const Number start = call.Scalar("start", 0);
  const Number step = call.Scalar("step", 1);
  if (start.dtype == DType::kInt64 && step.dtype == DType::kInt64)
    return stage.body.Whole(dtype, start.whole + step.whole * stage.at[0]);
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
    picked[dim] = stage.Checked(index.indices[i], among, self.sizes[dim], /*wraps=*/true);
  }
  for (int64_t i = 0; i < std::ssize(index.others); ++i)
    picked[index.others[i]] = stage.at[i < index.first ? i : i + among.size()];
  return picked;
}

Value AtIndices(const Call& call, Stage& stage, DType /*dtype*/) {
  return stage.Read(call.Tensor("self"), Picked(ReadAdvancedIndex(call), call.Tensor("self"), stage));
}

Value RowOfWeight(const Call& call, Stage& stage, DType /*dtype*/) {
  const FakeTensor weight = call.Tensor("weight");
  const Exprs token(stage.at.begin(), stage.at.end() - 1);
  return stage.Read(weight, {stage.Checked(call.Tensor("indices"), token, weight.sizes[0]), stage.at.back()});
}

// The index has an element for each of the result's, or else one for each position along `dim`.
template <bool kWhole>
Value AlongDim(const Call& call, Stage& stage, DType /*dtype*/) {
  const FakeTensor self = call.Tensor("self");
  const int64_t dim = call.Dim("dim", self.rank());
  Exprs at = stage.at;
  at[dim] = stage.Checked(call.Tensor("index"), kWhole ? at : Exprs{at[dim]}, self.sizes[dim]);
  return stage.Read(self, at);
}

Value Mirrored(const Call& call, Stage& stage, DType /*dtype*/) {
  const FakeTensor self = call.Tensor("self");
  Exprs at = stage.at;
  for (const int64_t dim : call.Ints("dims").empty() ? Dims() : call.ReducedDims("dims", self.rank()))
    at[dim] = self.sizes[dim] - 1 - at[dim];
  return stage.Read(self, at);
}

Value Sampled(const Call& call, Stage& stage, DType /*dtype*/) {
  const FakeTensor self = call.Tensor("self");
  const Exprs scales = call.Ints("scale"), offsets = call.Ints("offset"), divisors = call.Ints("divisor");
  Exprs at = stage.at;
  for (int64_t dim = 0; dim < self.rank(); ++dim)
    at[dim] = Min(Max(FloorDiv(at[dim] * scales[dim] + offsets[dim], divisors[dim]), 0), self.sizes[dim] - 1);
  return stage.Read(self, at);
}

// What a reduction does to numbers, and to bools, which it takes as 0 and 1.
struct Reducer {
  Op of_numbers;
  Op of_bools;
  bool averages = false;
};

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
    if (family == Family::kPointwise) return Map(call, facts, Formulated);
    const auto found = Rows().find(node.target);
    if (found == Rows().end()) throw InternalError(node.target + " has a rule, but no lowering");
    found->second.lower(*this, call, facts);
  }

 private:
  using Element = Value (*)(const Call&, Stage&, DType);
  using Lowerer = std::function<void(Lowering&, const Call&, const Facts&)>;
  struct Row {
    const char* ops;  // As in Rule.
    Lowerer lower;
  };

  // Pointwise ops have their rows in formulas.cc.
  static const std::map<std::string, Row>& Rows() {
    using std::placeholders::_1, std::placeholders::_2, std::placeholders::_3;
    const auto map = [](Element element) { return std::bind(&Lowering::Map, _1, _2, _3, element); };
    const auto reduce = [](Reducer reducer) { return std::bind(&Lowering::Reduce, _1, _2, _3, reducer); };
    const auto scan = [](const char* name) { return std::bind(&Lowering::Scan, _1, _2, _3, name); };
    const auto scatter = [](Op op, const char* name = "") {
      return std::bind(&Lowering::Scatter, _1, _2, _3, op, name);
    };
    static const auto& rows = *ByTarget<Row>({{
        {"clone lift_fresh_copy _to_copy", map(Unchanged)},
        {"empty.memory_format empty_strided new_empty new_empty_strided empty_like", [](auto&... /*all*/) {}},
        {"zeros new_zeros zeros_like", map(Uniform<0>)},
        {"ones new_ones ones_like", map(Uniform<1>)},
        {"full new_full full_like scalar_tensor", map(GivenNumber)},
        {"arange arange.start arange.start_step", map(Counted)},
        {"index.Tensor _unsafe_index.Tensor", map(AtIndices)},
        {"embedding", map(RowOfWeight)},
        {"gather", map(AlongDim<true>)},
        {"index_select", map(AlongDim<false>)},
        {"flip", map(Mirrored)},
        {"/matchstick.sample", map(Sampled)},
        {"sum sum.dim_IntList", reduce({Op::kSum, Op::kMaximum})},
        {"mean mean.dim", reduce({Op::kSum, Op::kMaximum, /*averages=*/true})},
        {"prod prod.dim_int", reduce({Op::kProduct, Op::kMinimum})},
        {"max amax any any.dim any.dims", reduce({Op::kMaximum, Op::kMaximum})},
        {"min amin all all.dim all.dims", reduce({Op::kMinimum, Op::kMinimum})},
        {"cumsum", scan("+")},
        {"cumprod", scan("*")},
        {"logcumsumexp", scan("log_add_exp")},
        {"/matchstick.running_maximum", scan("maximum")},
        {"/matchstick.running_minimum", scan("minimum")},
        {"copy_", &Lowering::CopyInto},
        {"scatter_.src index_put_", scatter(Op::kStore)},
        {"scatter_add_", scatter(Op::kAddTo)},
        {"/matchstick.scatter_product_", scatter(Op::kAddTo, "product")},
        {"/matchstick.scatter_maximum_", scatter(Op::kAddTo, "maximum")},
        {"/matchstick.scatter_minimum_", scatter(Op::kAddTo, "minimum")},
    }});
    return rows;
  }

  void Map(const Call& call, const Facts& facts, Element element) {
    const FakeTensor& result = facts.value.tensor;
    Stage stage(reader_, facts, result, graph_.shapes());
    const Kernel kernel = stage.Finish(result, stage.at, element(call, stage, result.dtype));
    Add(kernel);
    if (kernel.code.back().index == FlatIndex(kernel)) reader_.OfferForInlining(result.storage->id);
  }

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

  void Reduce(const Call& call, const Facts& facts, const Reducer& reducer) {
    const FakeTensor self = call.Tensor("self");
    const Dims dims = call.ReducedDims("dim", self.rank());
    Stage stage(reader_, facts, self, graph_.shapes(), dims);
    const DType dtype = ReductionDType(call);
    // Eager does not round a mean's operand to the dtype asked for.
    Value value = stage.Read(self)
                      .To(reducer.averages ? Widened(dtype) : dtype)
                      .To(dtype == DType::kBool ? DType::kInt32 : Widened(dtype));
    if (stage.kernel.Reduces())
      value = stage.body.Add({.op = dtype == DType::kBool ? reducer.of_bools : reducer.of_numbers,
                              .dtype = value.dtype(),
                              .operands = {value.id}});
    if (reducer.averages) value = value / stage.body.Whole(value.dtype(), stage.kernel.RowLength());
    Exprs kept;
    for (int64_t dim = 0; dim < self.rank(); ++dim) {
      if (call.Flag("keepdim") || !std::ranges::binary_search(dims, dim)) kept.push_back(stage.at[dim]);
    }
    Kernel kernel = stage.Finish(facts.value.tensor, kept, value);
    kernel.splits = WantsSplitting(kernel, schedule_) && graph_.IsOn("split_reduction", facts.origin);
    Add(std::move(kernel));
  }

  void Scan(const Call& call, const Facts& facts, const char* name) {
    const FakeTensor self = call.Tensor("self");
    const FakeTensor& result = facts.value.tensor;
    Stage stage(reader_, facts, self, graph_.shapes(), call.ReducedDims("dim", self.rank()));
    // On a CPU eager keeps the total of floats in float64.
    const bool precise = result.dtype == DType::kFloat32 && self.device.kind == Device::Kind::kCpu;
    Value value = stage.Read(self).To(result.dtype).To(precise ? DType::kFloat64 : Widened(result.dtype));
    if (stage.kernel.Reduces())
      value = stage.body.Add({.op = Op::kRunning, .dtype = value.dtype(), .operands = {value.id}, .name = name});
    Add(stage.Finish(result, stage.at, value));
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

  void Scatter(const Call& call, const Facts& facts, Op op, const char* name) {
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
      at[dim] = stage.Checked(call.Tensor("index"), stage.at, self.sizes[dim]);
    }
    const Value value = stage.Read(call.Tensor(index ? "values" : "src"));
    Add(stage.Finish(self, at, value, call.Flag("accumulate") ? Op::kAddTo : op, name));
  }

  Schedule& schedule_;
  const TypedGraph& graph_;
  Reader reader_;
};

}  // namespace

Schedule Lower(const TypedGraph& graph) {
  Schedule schedule = {.graph = &graph, .lasting = GroupsOfInputsAndResults(graph)};
  Lowering lowering(schedule);
  for (size_t position = 0; position < graph.size(); ++position) lowering.LowerNode(position);
  RemoveDeadStores(schedule);
  return schedule;
}

}  // namespace matchstick::compiler
