// Split reductions. The parts have a fixed length and are added in a fixed order, so a result does not depend on how
// many threads there are.
#include <algorithm>
#include <utility>

#include "compiler/loops/axes.h"
#include "compiler/loops/body.h"
#include "compiler/loops/phases.h"
#include "compiler/loops/schedule.h"

namespace matchstick::compiler {
namespace {

struct SplitPolicy {
  int64_t enough_rows;  // With this many the device is busy.
  int64_t long_row;
  int64_t part;
};

// In a column reduction the innermost axis is kept, and a row is strided in memory.
SplitPolicy PolicyFor(const Kernel& kernel, const Schedule& schedule) {
  const bool columns = !kernel.axes.back().reduced;
  if (schedule.IsGpu(kernel.device))
    return columns ? SplitPolicy{1 << 17, 128, 32} : SplitPolicy{256, 1 << 16, 1 << 13};
  return columns ? SplitPolicy{INT64_MAX, 128, 32} : SplitPolicy{16, 1 << 16, 1 << 14};
}

// The first kernel reduces within parts, and makes the per-element stores. The second does all the rest.
std::pair<Kernel, Kernel> SplitInTwo(const Kernel& kernel, Schedule& schedule) {
  const Shapes& shapes = schedule.graph->shapes();
  int64_t wanted = PolicyFor(kernel, schedule).part;
  size_t cut = 0;
  int64_t length = 1;
  for (size_t axis = kernel.axes.size(); axis-- > 0 && wanted > 0;) {
    if (!kernel.axes[axis].reduced) continue;
    cut = axis;
    length = wanted;
    wanted /= std::max<int64_t>(shapes.Hint(kernel.axes[axis].extent), 1);
  }

  Kernel parts = kernel;
  Kernel rest = kernel;
  parts.axes.clear();
  rest.axes.clear();
  Exprs in_parts, in_rest;
  Expr slot_in_parts = 0;
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    const Axis& old = kernel.axes[axis];
    const bool within = old.reduced && axis > cut;
    const Expr extent = axis == cut ? FloorDiv(old.extent + length - 1, length) : old.extent;
    parts.axes.push_back({extent, within});
    in_parts.push_back(parts.Variable(parts.axes.size() - 1));
    if (!within) {
      slot_in_parts = slot_in_parts * extent + in_parts.back();
      rest.axes.push_back({extent, old.reduced});
    }
    in_rest.push_back(old.reduced ? 0 : rest.Variable(rest.axes.size() - 1));
    if (axis != cut) continue;
    const Expr start = in_parts.back() * length;
    parts.axes.push_back({length, true, DivideExactly(old.extent, length) ? 0 : Min(length, old.extent - start)});
    in_parts.back() = start + parts.Variable(parts.axes.size() - 1);
  }

  const Phases phases(kernel);
  std::vector<int> partials;
  const auto only = [&](bool per_element) {
    std::vector<Instruction> code = kernel.code;
    for (size_t i = 0; i < code.size(); ++i) {
      if (code[i].stores() && phases.per_element[i] != per_element) code[i] = {};
    }
    return code;
  };
  Body first, second;
  const std::vector<Value> values = first.Replay(only(true), in_parts);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!kernel.code[i].reduces()) continue;
    partials.push_back(schedule.AddBuffer(values[i].dtype(), kernel.device, parts.Rows()).storage->id);
    first.Add({.op = Op::kStore,
               .dtype = values[i].dtype(),
               .operands = {values[i].id},
               .index = slot_in_parts,
               .buffer = partials.back()});
  }
  size_t next = 0;
  second.Replay(only(false), in_rest, [&](Instruction each) -> std::optional<Value> {
    if (!each.reduces()) return std::nullopt;
    each.operands = {
        second.Add({.op = Op::kLoad, .dtype = each.dtype, .index = FlatIndex(rest), .buffer = partials[next++]}).id};
    return second.Add(each);
  });
  parts.code = Pruned(first.code());
  parts.splits = false;
  rest.code = second.code();
  Normalise(rest);
  rest.splits = WantsSplitting(rest, schedule);
  return {std::move(parts), std::move(rest)};
}

}  // namespace

bool WantsSplitting(const Kernel& kernel, const Schedule& schedule) {
  if (!kernel.Reduces()) return false;
  const Shapes& shapes = schedule.graph->shapes();
  const SplitPolicy policy = PolicyFor(kernel, schedule);
  return shapes.Hint(kernel.Rows()) < policy.enough_rows && shapes.Hint(kernel.RowLength()) > policy.long_row;
}

void SplitReductions(Schedule& schedule) {
  std::vector<Task> tasks;
  for (Task& task : schedule.tasks) {
    while (task.kernel && task.kernel->splits) {
      auto [parts, rest] = SplitInTwo(*task.kernel, schedule);
      tasks.push_back(schedule.TaskFor(std::move(parts)));
      task = schedule.TaskFor(std::move(rest));
    }
    tasks.push_back(std::move(task));
  }
  schedule.tasks = std::move(tasks);
  RemoveDeadStores(schedule);
}

}  // namespace matchstick::compiler
