#include "compiler/loops/reader.h"

#include <algorithm>

#include "compiler/loops/axes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// In instructions.
constexpr size_t kLongestInlined = 120;
constexpr size_t kLongestRepeated = 24;
// A tensor this many times larger than all it is made from, such as a table of pairs, may not fit in memory at all.
constexpr int64_t kOuterProduct = 64;

}  // namespace

Expr PositionOf(const FakeTensor& tensor, const Exprs& indices) {
  Expr position = tensor.offset;
  for (int64_t dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.sizes[dim] != 1)
      position = position + indices[indices.size() - tensor.rank() + dim] * tensor.strides[dim];
  }
  return position;
}

void AddOps(Kernel& kernel, const std::vector<std::string>& ops) {
  for (const std::string& op : ops) {
    if (std::ranges::count(kernel.ops, op) == 0) kernel.ops.push_back(op);
  }
}

Reader::Reader(const Schedule& schedule) : schedule_(schedule), in_memory_(schedule.lasting) {
  const TypedGraph& graph = *schedule.graph;
  for (size_t position = 0; position < graph.size(); ++position) {
    const std::optional<Family> family = FamilyOf(graph, position);
    if (family == Family::kFree || family == Family::kFill) continue;
    const std::vector<std::string> operands = Operands(graph.node(position));
    for (const std::string& name : NodeSet(operands.begin(), operands.end())) {
      for (const int group : GroupsOf(graph.facts(graph.PositionOf(name)).value)) {
        ++readers_[group];
        if (!family || family == Family::kLibrary) in_memory_.insert(group);
      }
    }
  }
}

void Reader::NoteWrites(const std::set<int>& groups) {
  for (const int group : groups) last_writes_[group] = schedule_.tasks.size() - 1;
}

bool Reader::IsWorthInlining(const Kernel& producer, const Kernel& consumer, const FakeTensor& view) const {
  const Shapes& shapes = schedule_.graph->shapes();
  const int64_t made = shapes.Hint(producer.Rows());
  const int64_t read = shapes.Hint(consumer.Rows() * consumer.RowLength());
  const bool costly = std::ranges::any_of(producer.code, &Instruction::is_costly);
  int loads = 0;
  int large_loads = 0;
  int64_t loaded = 0;
  bool transposes = false;
  for (const Instruction& instruction : producer.code) {
    // Eager checks every element, not only those that are used.
    if (instruction.can_fail() && (read != made || shapes.Hint(view.numel()) != made)) return false;
    if (instruction.op != Op::kLoad) continue;
    ++loads;
    if (!producer.axes.empty()) {
      const std::optional<Expr> stride =
          Coefficient(instruction.index, *producer.Variable(producer.axes.size() - 1).atom());
      transposes |= !stride || !stride->is_constant() || std::abs(stride->constant()) > 1;
    }
    const int64_t size = shapes.Hint(schedule_.buffers.at(instruction.buffer).numel());
    large_loads += static_cast<int>(2 * size > made);
    loaded += size;
  }
  const bool cheap = !costly && producer.code.size() <= kLongestRepeated;
  const int group = view.storage->group;
  if (in_memory_.contains(group)) return cheap && loads == 0;
  if (read > made) return cheap && loads <= 1 && !transposes;
  if (made > kOuterProduct * loaded && producer.code.size() <= kLongestInlined) return true;
  return readers_.at(group) > 1 ? cheap && large_loads <= 1 : producer.code.size() <= kLongestInlined;
}

Value Reader::Read(Body& body, Kernel& consumer, const FakeTensor& tensor, const Exprs& indices,
                   const std::set<int>& avoided) {
  const Expr position = schedule_.graph->shapes().Simplify(PositionOf(tensor, indices));
  const auto load = [&] {
    return body.Add({.op = Op::kLoad, .dtype = tensor.dtype, .index = position, .buffer = tensor.storage->id});
  };
  const auto found = producers_.find(tensor.storage->id);
  if (found == producers_.end()) return load();
  const Task& task = schedule_.tasks[found->second];
  const auto changed = [&](int group) {
    return last_writes_.contains(group) && last_writes_.at(group) > found->second;
  };
  if (!task.kernel || changed(tensor.storage->group) || std::ranges::any_of(task.reads, changed) ||
      Overlap(task.reads, avoided))
    return load();
  const Kernel& producer = *task.kernel;
  if (!IsWorthInlining(producer, consumer, tensor)) return load();

  const Exprs variables = Unflatten(position, producer.axes);
  if (!std::ranges::all_of(variables, NormalisesAway) || !schedule_.graph->IsOn("inlining", producer.origin))
    return load();
  const std::vector<std::string> later = std::exchange(consumer.ops, producer.ops);
  AddOps(consumer, later);
  const auto stored = [&](const Instruction& each) {
    return each.stores() ? std::optional(Value{&body, each.operands[0]}) : std::nullopt;
  };
  return body.Replay(producer.code, variables, stored).back();
}

}  // namespace matchstick::compiler
