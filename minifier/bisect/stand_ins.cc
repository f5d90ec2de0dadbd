// What a workaround for some of the program's lines does to a graph, in which those lines are only notes.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "minifier/bisect/workaround.h"
#include "minifier/reductions/cut.h"

namespace matchstick {
namespace {

constexpr const char* kCaller = "call_uncompiled";

// Moves nodes [begin, end) into a subgraph, and returns the nodes that call it and unpack what is used later.
std::vector<Node> Outline(Graph& graph, size_t begin, size_t end, const std::map<std::string, size_t>& last_use) {
  Graph part = {.name = absl::StrCat("uncompiled_part_", begin)};
  Node call = {.name = part.name + "_call",
               .target = kCaller,
               .args = {{.kind = Argument::Kind::kSubgraph, .text = part.name}},
               .yields = Node::Yields::kTuple,
               .label = "results"};
  std::vector<Node> outside = {Node()};
  NodeSet known;
  for (size_t i = begin; i < end; ++i) {
    const Node& node = graph.nodes[i];
    for (const std::string& operand : Operands(node)) {
      if (!known.insert(operand).second) continue;
      part.nodes.push_back({.name = operand, .kind = Node::Kind::kInput, .label = "value"});
      call.args.push_back(Argument::Reference(operand));
    }
    known.insert(node.name);
    if (const auto last = last_use.find(node.name); last == last_use.end() || last->second < end) continue;
    outside.push_back({.name = node.name,
                       .target = "operator.getitem",
                       .args = {Argument::Reference(call.name), Argument::Int(std::ssize(part.result.items))},
                       .yields = node.yields,
                       .label = node.label});
    part.result.items.push_back(Argument::Reference(node.name));
  }
  part.nodes.insert(part.nodes.end(), graph.nodes.begin() + begin, graph.nodes.begin() + end);
  graph.subgraphs.push_back(std::move(part));
  outside[0] = std::move(call);
  return outside;
}

}  // namespace

Case WithUncompiled(Case subject, const SourceLine& function) {
  Graph& graph = subject.graph;
  std::map<std::string, size_t> last_use;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& operand : Operands(graph.nodes[i])) last_use[operand] = i;
  }
  for (const std::string& output : Outputs(graph)) last_use[output] = graph.nodes.size();
  const auto inside = [&](const Node& node) {
    return node.kind != Node::Kind::kInput && !SwitchesMode(node) && node.source.function == function.function &&
           node.source.file == function.file;
  };
  std::vector<Node> nodes;
  for (size_t begin = 0; begin < graph.nodes.size();) {
    const size_t end = std::find_if_not(graph.nodes.begin() + begin, graph.nodes.end(), inside) - graph.nodes.begin();
    for (Node& node : end == begin ? std::vector<Node>{graph.nodes[begin]} : Outline(graph, begin, end, last_use))
      nodes.push_back(std::move(node));
    begin = std::max(end, begin + 1);
  }
  graph.nodes = std::move(nodes);
  subject.definitions.push_back({.provides = {kCaller},
                                 .text = absl::StrCat("@torch.compiler.disable\ndef ", kCaller,
                                                      "(function, *args):\n    return function(*args)")});
  return subject;
}

Case WithFallback(Case subject, const std::vector<SourceLine>& lines) {
  const auto surround = [&](Graph& graph) {
    for (Node& node : std::exchange(graph.nodes, {})) {
      const auto is_its = [&](const SourceLine& line) {
        return line.file == node.source.file && line.code == node.source.code;
      };
      const bool inside = node.kind != Node::Kind::kInput && !SwitchesMode(node) && std::ranges::any_of(lines, is_its);
      const std::string block = node.name + ".workaround";
      if (inside) {
        graph.nodes.push_back({.name = block,
                               .target = "enter.torch.fx.traceback.annotate",
                               .args = {Argument::Code(kFallbackAnnotation)},
                               .yields = Node::Yields::kObject});
      }
      graph.nodes.push_back(std::move(node));
      if (inside) {
        graph.nodes.push_back({.name = block + ".end",
                               .target = "leave",
                               .args = {Argument::Reference(block)},
                               .yields = Node::Yields::kNothing});
      }
    }
  };
  surround(subject.graph);
  std::ranges::for_each(subject.graph.subgraphs, surround);
  return subject;
}

}  // namespace matchstick
