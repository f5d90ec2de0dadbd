// First guesses. A right one replaces a dozen slow trials on large graphs by one on a small graph.
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

// `nodes` with their operands and users, `steps` times over. Inputs do not lead on: a mask reaches every layer.
NodeSet Neighbourhood(const Graph& graph, NodeSet nodes, int steps) {
  NodeSet inputs;
  for (const Node* input : Inputs(graph)) inputs.insert(input->name);
  for (int step = 0; step < steps; ++step) {
    NodeSet grown = nodes;
    for (const Node& node : graph.nodes) {
      for (const std::string& operand : Operands(node)) {
        if (nodes.contains(operand)) grown.insert(node.name);
        if (nodes.contains(node.name) && !inputs.contains(operand)) grown.insert(operand);
      }
    }
    nodes = std::move(grown);
  }
  return nodes;
}

NodeSet Select(const Graph& graph, absl::FunctionRef<bool(const Node&)> wanted) {
  NodeSet nodes;
  for (const Node& node : graph.nodes) {
    if (node.kind != Node::Kind::kInput && wanted(node)) nodes.insert(node.name);
  }
  return nodes;
}

// A line of a model runs once in every layer, and one layer is enough. It is the first that has one of `wanted`, or
// else the first of all.
NodeSet RunAround(const Graph& graph, const NodeSet& nodes, const NodeSet& wanted) {
  constexpr int kLongestGap = 12;
  std::vector<NodeSet> runs;
  int gap = kLongestGap + 1;
  for (const Node& node : graph.nodes) {
    if (!nodes.contains(node.name)) {
      ++gap;
      continue;
    }
    if (std::exchange(gap, 0) > kLongestGap) runs.emplace_back();
    runs.back().insert(node.name);
  }
  for (const NodeSet& run : runs) {
    if (std::ranges::any_of(wanted, [&](const std::string& name) { return run.contains(name); })) return run;
  }
  return runs.empty() ? NodeSet() : runs[0];
}

// "relu", of torch.nn.functional.relu, aten.relu.default or the method relu_.
bool CallsOneOf(const Node& node, const std::vector<std::string>& ops) {
  const std::vector<absl::string_view> parts = absl::StrSplit(node.target, '.');
  return std::ranges::any_of(
      parts, [&](absl::string_view part) { return std::ranges::find(ops, absl::StripSuffix(part, "_")) != ops.end(); });
}

}  // namespace

Edits Guesses(const Case& subject, const Failure& failure, const std::string& suspect) {
  const Graph& graph = subject.graph;
  const auto blamed_for = [&](auto same) {
    return Select(graph, [&](const Node& node) {
      return std::any_of(failure.blamed.begin(), failure.blamed.end(), [&](const SourceLine& line) {
        return line.file == node.source.file && same(line, node.source);
      });
    });
  };
  const NodeSet on_the_lines = blamed_for([](auto& left, auto& right) { return left.line == right.line; });
  const auto among_them = [&](auto wanted) {
    return Select(graph, [&](const Node& node) { return on_the_lines.contains(node.name) && wanted(node); });
  };
  // Layers that share a line need not run the same ops there.
  const NodeSet named = among_them([&](const Node& node) { return failure.nodes.contains(node.name); });
  const NodeSet alike = among_them([&](const Node& node) { return CallsOneOf(node, failure.suspects); });
  const NodeSet likeliest = RunAround(graph, named.empty() ? alike : named, {});
  const NodeSet centre = suspect.empty() ? RunAround(graph, on_the_lines, likeliest) : NodeSet{suspect};
  const NodeSet own = Select(graph, [](const Node& node) { return !node.source.library && !node.source.file.empty(); });
  std::vector<NodeSet> parts = {centre, Neighbourhood(graph, centre, 2), Neighbourhood(graph, centre, 6)};
  if (suspect.empty()) {
    parts.push_back(
        RunAround(graph, blamed_for([](auto& left, auto& right) { return left.function == right.function; }), centre));
    parts.push_back(own);
    parts.push_back(likeliest);
  }
  std::erase_if(parts, [&](const NodeSet& part) { return part.empty() || 2 * std::ssize(part) > CountOps(graph); });
  std::stable_sort(parts.begin(), parts.end(), [](auto& left, auto& right) { return left.size() < right.size(); });
  Edits edits;
  for (NodeSet& part : parts)
    edits.emplace_back([part = std::move(part)](const Case& base) { return KeepOnly(base, part); });
  return edits;
}

}  // namespace matchstick
