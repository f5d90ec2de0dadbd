// Products that share their left operand, as those of queries, keys and values do, become one call. That operand is
// then packed once, and the threads meet once.
#include <algorithm>

#include "compiler/loops/schedule.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// How far a product may move up, in tasks. Its result lives that much longer.
constexpr size_t kFurthestMerge = 8;

// Nothing unless it is a product of two matrices, with no epilogue.
std::optional<FakeTensor> LeftOperand(const Task& task, const TypedGraph& graph) {
  const Node& node = graph.node(task.node);
  if (task.kernel || task.epilogue || node.target != kMultiplyTarget || node.args[1].items.size() > 1)
    return std::nullopt;
  FakeTensor left = graph.ValueOf(node.args[0].items[0]).tensor;
  return left.rank() == 2 ? std::optional(std::move(left)) : std::nullopt;
}

bool AreSameView(const FakeTensor& left, const FakeTensor& right) {
  return left.storage->id == right.storage->id && left.sizes == right.sizes && left.strides == right.strides &&
         left.offset == right.offset;
}

}  // namespace

void MergeProducts(Schedule& schedule) {
  const TypedGraph& graph = *schedule.graph;
  std::vector<Task> tasks;
  const auto partner_of = [&](const Task& task) -> Task* {
    const std::optional<FakeTensor> left = LeftOperand(task, graph);
    for (size_t back = 1; left && back <= std::min(tasks.size(), kFurthestMerge); ++back) {
      Task& earlier = tasks[tasks.size() - back];
      if (Overlap(earlier.writes, task.reads)) break;
      const std::optional<FakeTensor> other = LeftOperand(earlier, graph);
      if (other && AreSameView(*left, *other)) return &earlier;
    }
    return nullptr;
  };
  for (Task& task : schedule.tasks) {
    Task* partner = partner_of(task);
    if (partner == nullptr ||
        !graph.IsOn("merged_products", graph.facts(partner->node).origin + "+" + graph.facts(task.node).origin)) {
      tasks.push_back(std::move(task));
      continue;
    }
    partner->merged.push_back(task.node);
    partner->reads.merge(task.reads);
    partner->writes.merge(task.writes);
  }
  schedule.tasks = std::move(tasks);
}

}  // namespace matchstick::compiler
