// Drops outputs, and with them the ops that only they need.

#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

Edit Dropping(NodeSet dropped) {
  return [dropped = std::move(dropped)](const Case& base) -> std::optional<Case> {
    Case result = base;
    std::vector<Argument>& outputs = result.graph.result.items;
    if (std::erase_if(outputs, [&](const Argument& output) { return dropped.contains(output.text); }) == 0) return {};
    RemoveUnused(result.graph, dropped);
    Tidy(result);
    return CountOps(result.graph) > 0 ? std::optional(std::move(result)) : std::nullopt;
  };
}

}  // namespace

Edits DropOutputs(const Problem& problem) {
  const std::vector<std::string> outputs = Outputs(problem.best.graph);
  const int64_t count = std::ssize(outputs);
  Edits edits;
  if (const Divergence& wrong = problem.failure.divergence;
      problem.failure.diverges() && wrong.aspect == Aspect::kOutputs && wrong.index < count) {
    NodeSet others(outputs.begin(), outputs.end());
    others.erase(outputs[wrong.index]);
    edits.push_back(Dropping(std::move(others)));
  }
  for (const NodeSet& run : ShrinkingRuns<NodeSet>(outputs, (count + 1) / 2)) edits.push_back(Dropping(run));
  return edits;
}

}  // namespace matchstick
