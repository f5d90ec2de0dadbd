// Delta debugging over the ops in program order: halves to keep, then ever shorter runs to remove, then single ops.

#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

Edit Removal(NodeSet nodes, Expose expose) {
  return [nodes = std::move(nodes), expose](const Case& base) { return Cut(base, nodes, expose); };
}

}  // namespace

Edit KeepLinesOf(const Case& model) {
  std::set<std::pair<std::string, int>> lines;
  for (const Node& node : model.graph.nodes) lines.emplace(node.source.file, node.source.line);
  return [lines = std::move(lines)](const Case& base) {
    NodeSet kept;
    for (const Node& node : base.graph.nodes) {
      if (lines.contains({node.source.file, node.source.line})) kept.insert(node.name);
    }
    return KeepOnly(base, kept);
  };
}

Edits KeepWindows(const Problem& problem) {
  constexpr int64_t kFewestToHalve = 6;
  const std::vector<std::string> names = Statements(problem.best.graph);
  const int64_t count = std::ssize(names);
  Edits edits;
  if (count < kFewestToHalve) return edits;
  // The middle half is for a failure that the first two split.
  for (const int64_t begin : {int64_t{0}, count / 2, count / 4}) {
    const NodeSet kept(names.begin() + begin, names.begin() + begin + (count + 1) / 2);
    edits.emplace_back([kept](const Case& base) { return KeepOnly(base, kept); });
  }
  return edits;
}

Edits CutRanges(const Problem& problem) {
  constexpr int64_t kMostRangesToWaitFor = 8;
  const std::vector<std::string> names = Statements(problem.best.graph);
  const int64_t count = std::ssize(names);
  const int64_t shortest = std::max<int64_t>(2, problem.policy.waits() ? count / kMostRangesToWaitFor : 0);
  Edits edits;
  for (NodeSet& run : ShrinkingRuns<NodeSet>(names, (count + 3) / 4, shortest)) {
    edits.push_back(Removal(std::move(run), Expose::kDangling));
  }
  return edits;
}

Edits CutSingles(const Problem& problem) {
  const std::vector<std::string> names = Statements(problem.best.graph);
  Edits edits;
  for (const Expose expose : {Expose::kDangling, Expose::kFrontier}) {
    for (auto name = names.rbegin(); name != names.rend(); ++name) edits.push_back(Removal({*name}, expose));
  }
  for (const Node& node : problem.best.graph.nodes) {
    if (!SwitchesMode(node) || node.target == "leave") continue;
    // The ops that it covered now compute something else.
    edits.emplace_back([name = node.name](const Case& base) {
      std::optional<Case> candidate = Cut(base, {name});
      if (candidate) ForgetObservations(*candidate);
      return candidate;
    });
  }
  return edits;
}

}  // namespace matchstick
