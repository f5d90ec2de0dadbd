// Each kernel in turn is merged with the earlier ones that make or share its operands. A value that the first stores
// and the second loads at the same point is passed on directly.
#include <algorithm>
#include <utility>

#include "compiler/loops/axes.h"
#include "compiler/loops/body.h"
#include "compiler/loops/phases.h"
#include "compiler/loops/reader.h"
#include "compiler/loops/schedule.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// How far back a partner is looked for, in tasks. It keeps the pass linear, and buffers from living much longer.
constexpr size_t kWindow = 32;
// Past these a kernel runs out of registers.
constexpr size_t kMostInstructions = 250;
constexpr size_t kMostBuffers = 24;

bool Depends(const Task& later, const Task& earlier) {
  return Overlap(later.reads, earlier.writes) || Overlap(later.writes, earlier.reads) ||
         Overlap(later.writes, earlier.writes);
}

// A later walk of the row may load again what an earlier one has overwritten.
bool OverwritesWithinRow(const Kernel& kernel, const Phases& phases, const Schedule& schedule) {
  const std::set<int> reads = schedule.TaskFor(kernel).reads;
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    if (kernel.code[i].stores() && phases.per_element[i] && reads.contains(schedule.GroupOf(kernel.code[i].buffer)))
      return true;
  }
  return false;
}

std::optional<Kernel> Merged(const Kernel& first, const Kernel& second, const Schedule& schedule) {
  if (first.device != second.device || first.Scatters() || second.Scatters() || first.Scans() || second.Scans())
    return std::nullopt;
  const std::optional<Alignment> alignment = Align(first, second);
  if (!alignment) return std::nullopt;
  Body body;
  body.Replay(first.code, alignment->first);
  const size_t own = body.code().size();
  bool legal = true;
  bool gains = false;
  body.Replay(second.code, alignment->second, [&](const Instruction& access) -> std::optional<Value> {
    std::optional<Value> stored;
    for (size_t i = 0; access.accesses() && i < own; ++i) {
      const Instruction& earlier = body.code()[i];
      if (!earlier.accesses() || schedule.GroupOf(earlier.buffer) != schedule.GroupOf(access.buffer)) continue;
      const bool same = earlier.buffer == access.buffer && earlier.index == access.index;
      // Two stores might land in different walks of the row, and so change places.
      legal &= same ? !(earlier.stores() && access.stores()) : !(earlier.stores() || access.stores());
      const auto varies = [&](const Expr& variable) {
        return !variable.is_constant() &&
               Mentions(access.index, Atom::Kind::kAxis, variable.terms()[0].factors.back()->id);
      };
      gains |= same && (earlier.stores() || std::ranges::all_of(alignment->second, varies));
      if (same && earlier.stores() && !access.stores()) stored = Value{&body, earlier.operands[0]};
    }
    return stored;
  });
  if (!legal || !gains || body.code().size() > kMostInstructions) return std::nullopt;

  Kernel merged = first;
  merged.axes = alignment->axes;
  merged.code = body.code();
  merged.splits |= second.splits;
  AddOps(merged, second.ops);
  Normalise(merged);
  const Phases phases(merged);
  if (merged.Loaded().size() + merged.Stored().size() > kMostBuffers || (merged.splits && phases.count() > 1) ||
      OverwritesWithinRow(merged, phases, schedule)) {
    return std::nullopt;
  }
  return merged;
}

// Merges the task at `late` with the one at `early`, and returns where the result stands. The tasks between them that
// need the early one go after it, and the rest before.
std::optional<size_t> TryMerging(std::vector<Task>& tasks, size_t early, size_t late, const Schedule& schedule) {
  const std::optional<Kernel>& first = tasks[early].kernel;
  const std::optional<Kernel>& second = tasks[late].kernel;
  const bool vertical = Overlap(tasks[late].reads, tasks[early].writes);
  if (!first || !second || (!vertical && !Overlap(tasks[late].reads, tasks[early].reads))) return std::nullopt;
  Task following = {.reads = tasks[early].reads, .writes = tasks[early].writes};
  std::vector<size_t> before, after;
  for (size_t between = early + 1; between < late; ++between) {
    const Task& task = tasks[between];
    const bool follows = Depends(task, following);
    (follows ? after : before).push_back(between);
    if (!follows) continue;
    if (task.ordered || Depends(tasks[late], task)) return std::nullopt;
    following.reads.insert(task.reads.begin(), task.reads.end());
    following.writes.insert(task.writes.begin(), task.writes.end());
  }
  std::optional<Kernel> merged = Merged(*first, *second, schedule);
  if (!merged ||
      !schedule.graph->IsOn(vertical ? "fusion:vertical" : "fusion:horizontal", first->origin + "+" + second->origin))
    return std::nullopt;

  std::vector<Task> order;
  order.reserve(late - early);
  for (const size_t between : before) order.push_back(std::move(tasks[between]));
  order.push_back(schedule.TaskFor(std::move(*merged)));
  for (const size_t between : after) order.push_back(std::move(tasks[between]));
  std::ranges::move(order, tasks.begin() + early);
  tasks.erase(tasks.begin() + late);
  return early + before.size();
}

}  // namespace

void Fuse(Schedule& schedule) {
  std::vector<Task> tasks;
  for (Task& task : schedule.tasks) {
    tasks.push_back(std::move(task));
    size_t late = tasks.size() - 1;
    for (size_t distance = 1; distance <= std::min(late, kWindow); ++distance) {
      if (const std::optional<size_t> place = TryMerging(tasks, late - distance, late, schedule)) {
        late = *place;
        distance = 0;
      }
    }
  }
  schedule.tasks = std::move(tasks);
  RemoveDeadStores(schedule);
}

}  // namespace matchstick::compiler
