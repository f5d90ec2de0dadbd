#include "compiler/loops/schedule.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/loops/axes.h"

namespace matchstick::compiler {

Task Schedule::TaskFor(Kernel kernel) const {
  Task task;
  for (const int buffer : kernel.Loaded()) task.reads.insert(GroupOf(buffer));
  for (const int buffer : kernel.Stored()) task.writes.insert(GroupOf(buffer));
  task.kernel = std::move(kernel);
  return task;
}

FakeTensor Schedule::AddBuffer(DType dtype, Device device, const Expr& size) {
  const FakeTensor tensor = graph->NewTensor(dtype, device, {size}, {1});
  return buffers[tensor.storage->id] = tensor;
}

void RemoveDeadStores(Schedule& schedule) {
  std::set<int> needed = schedule.lasting;
  std::vector<Task> live;
  for (auto task = schedule.tasks.rbegin(); task != schedule.tasks.rend(); ++task) {
    if (std::optional<Kernel>& kernel = task->kernel; kernel) {
      const auto dead = [&](const Instruction& each) {
        return each.stores() && !needed.contains(schedule.GroupOf(each.buffer));
      };
      if (std::ranges::any_of(kernel->code, dead)) {
        std::ranges::replace_if(kernel->code, dead, Instruction());
        Normalise(*kernel);
        *task = schedule.TaskFor(std::move(*kernel));
      }
      if (task->writes.empty()) continue;
    }
    needed.insert(task->reads.begin(), task->reads.end());
    live.push_back(std::move(*task));
  }
  schedule.tasks.assign(std::make_move_iterator(live.rbegin()), std::make_move_iterator(live.rend()));
}

std::string ToString(const Schedule& schedule) {
  std::string text;
  for (const Task& task : schedule.tasks) {
    const Node& node = schedule.graph->node(task.node);
    text +=
        task.kernel ? ToString(*task.kernel) : absl::StrCat("call ", ShortName(node.target), " for ", node.name, "\n");
    for (const size_t other : task.merged)
      absl::StrAppend(&text, "and for ", schedule.graph->facts(other).origin, "\n");
    if (task.epilogue) absl::StrAppend(&text, "and on each tile, the ", ToString(task.epilogue->kernel));
  }
  return text;
}

}  // namespace matchstick::compiler
