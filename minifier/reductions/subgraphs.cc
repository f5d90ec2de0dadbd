// Higher-order ops: puts a subgraph's body in place of the op, where the other reductions can reach it, or, if the
// failure needs the op, shortens the body where it is.

#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

using ArgumentKind = Argument::Kind;

// What the op passes to its subgraph: the tuple after the subgraphs, as for cond, or else all that follows them.
std::vector<Argument> Passed(const Node& call) {
  const auto last = std::find_if(call.args.rbegin(), call.args.rend(),
                                 [](const Argument& argument) { return argument.kind == ArgumentKind::kSubgraph; });
  std::vector<Argument> passed;
  for (auto argument = last.base(); argument != call.args.end(); ++argument) {
    if (argument->kind == ArgumentKind::kTuple || argument->kind == ArgumentKind::kList) {
      passed.insert(passed.end(), argument->items.begin(), argument->items.end());
    } else if (argument->kind != ArgumentKind::kString) {
      passed.push_back(*argument);
    }
  }
  return passed;
}

bool Inline(Case& subject, const std::string& name, const std::string& subgraph) {
  Graph& graph = subject.graph;
  const Node* call = FindNode(graph, name);
  const Graph* body = FindSubgraph(graph, subgraph);
  if (call == nullptr || body == nullptr) return false;
  std::vector<Argument> passed = Passed(*call);
  const std::vector<const Node*> parameters = Inputs(*body);
  if (passed.size() != parameters.size()) return false;

  std::map<std::string, Argument> renamed;
  for (size_t i = 0; i < passed.size(); ++i) renamed[parameters[i]->name] = passed[i];
  const auto rename = [&](Argument& argument) {
    if (argument.kind == ArgumentKind::kNode) argument = renamed.at(argument.text);
  };
  std::vector<Node> inlined;
  for (Node node : body->nodes) {
    if (node.kind == Node::Kind::kInput) continue;
    RewriteArguments(node, rename);
    renamed[node.name] = Argument::Reference(absl::StrCat(name, "/", node.name));
    node.name = renamed[node.name].text;
    inlined.push_back(std::move(node));
  }
  Argument result = body->result;
  RewriteArguments(result, rename);

  std::map<std::string, Argument> replaced = {{name, result}};
  for (const Node& node : graph.nodes) {
    if (node.target == "operator.getitem" && node.args.size() == 2 && node.args[0] == Argument::Reference(name) &&
        node.args[1].kind == ArgumentKind::kInt && node.args[1].number >= 0 &&
        node.args[1].number < std::ssize(result.items)) {
      replaced[node.name] = result.items[node.args[1].number];
    }
  }
  graph.nodes.insert(graph.nodes.begin() + (call - graph.nodes.data()), inlined.begin(), inlined.end());
  std::erase_if(graph.nodes, [&](const Node& node) { return replaced.contains(node.name); });
  for (const auto& [old, replacement] : replaced) {
    ReplaceUses(graph, old, replacement);
    if (subject.differentiated.erase(old) > 0) subject.differentiated.insert(replacement.text);
  }
  return true;
}

// A subgraph's values are not recorded, so each node gives way to its first operand, and eager tells if that can run.
bool Shorten(Case& subject, const std::string& subgraph, const std::vector<std::string>& names) {
  Graph* body = FindSubgraph(subject.graph, subgraph);
  if (body == nullptr) return false;
  for (const std::string& name : names) {
    const Node* node = FindNode(*body, name);
    if (node == nullptr) continue;
    const std::vector<std::string> operands = Operands(*node);
    ReplaceNode(*body, name, operands.empty() ? Argument::Int(1) : Argument::Reference(operands[0]));
  }
  return true;
}

}  // namespace

Edits OpenSubgraphs(const Problem& problem) {
  Edits edits;
  for (const Node& node : problem.best.graph.nodes) {
    for (const Argument& argument : node.args) {
      if (argument.kind != ArgumentKind::kSubgraph) continue;
      edits.push_back(
          Change([name = node.name, body = argument.text](Case& subject) { return Inline(subject, name, body); }));
    }
  }
  for (const Graph& subgraph : problem.best.graph.subgraphs) {
    const std::vector<std::string> names = Statements(subgraph);
    for (const Lines& run : ShrinkingRuns<Lines>(names, std::ssize(names))) {
      edits.push_back(Change([body = subgraph.name, run](Case& subject) { return Shorten(subject, body, run); }));
    }
  }
  return edits;
}

}  // namespace matchstick
