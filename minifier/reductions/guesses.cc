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

// A line of a model runs once in every layer, and one layer is enough.
NodeSet FirstRun(const Graph& graph, const NodeSet& nodes) {
  constexpr int kLongestGap = 12;
  NodeSet run;
  int gap = 0;
  for (const Node& node : graph.nodes) {
    if (nodes.contains(node.name)) {
      run.insert(node.name);
      gap = 0;
    } else if (!run.empty() && ++gap > kLongestGap) {
      break;
    }
  }
  return run;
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
    return FirstRun(graph, Select(graph, [&](const Node& node) {
                      return std::any_of(failure.blamed.begin(), failure.blamed.end(), [&](const SourceLine& line) {
                        return line.file == node.source.file && same(line, node.source);
                      });
                    }));
  };
  const NodeSet centre =
      suspect.empty() ? blamed_for([](auto& left, auto& right) { return left.line == right.line; }) : NodeSet{suspect};
  const NodeSet own = Select(graph, [](const Node& node) { return !node.source.library && !node.source.file.empty(); });
  std::vector<NodeSet> parts = {centre, Neighbourhood(graph, centre, 2), Neighbourhood(graph, centre, 6)};
  if (suspect.empty()) {
    parts.push_back(blamed_for([](auto& left, auto& right) { return left.function == right.function; }));
    parts.push_back(own);
    parts.push_back(Select(
        graph, [&](const Node& node) { return centre.contains(node.name) && CallsOneOf(node, failure.suspects); }));
  }
  std::erase_if(parts, [&](const NodeSet& part) { return part.empty() || 2 * std::ssize(part) > CountOps(graph); });
  std::stable_sort(parts.begin(), parts.end(), [](auto& left, auto& right) { return left.size() < right.size(); });
  Edits edits;
  for (NodeSet& part : parts)
    edits.emplace_back([part = std::move(part)](const Case& base) { return KeepOnly(base, part); });
  return edits;
}

}  // namespace matchstick
