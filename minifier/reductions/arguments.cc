// Leaves arguments to their defaults, and shortens lists of tensors. Which arguments are optional is not known here:
// eager rejects the wrong guesses at no cost.

#include "absl/strings/match.h"
#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

Edit ChangeNode(const Node& node, const std::function<bool(Node&)>& change) {
  return Change([name = node.name, change](Case& subject) {
    Node* own = FindNode(subject.graph, name);
    if (own == nullptr) return false;
    const std::vector<std::string> operands = Operands(*own);
    if (!change(*own)) return false;
    RemoveUnused(subject.graph, {operands.begin(), operands.end()});
    return true;
  });
}

bool DropListItem(Node& node, const Argument& item) {
  if (node.args.empty() || node.args[0].items.size() < 2) return false;
  std::vector<Argument>& items = node.args[0].items;
  const auto found = std::find(items.begin(), items.end(), item);
  if (found == items.end()) return false;
  items.erase(found);
  return true;
}

}  // namespace

Edits DropArguments(const Problem& problem) {
  Edits edits;
  for (const Node& node : problem.best.graph.nodes) {
    if (node.kind == Node::Kind::kInput || node.target == kAutogradFunction || node.target == "leave" ||
        absl::StartsWith(node.target, "operator.")) {
      continue;
    }
    if (node.kwargs.size() > 1) edits.push_back(ChangeNode(node, [](Node& own) { return own.kwargs.clear(), true; }));
    for (const Keyword& keyword : node.kwargs) {
      edits.push_back(ChangeNode(node, [name = keyword.name](Node& own) {
        return std::erase_if(own.kwargs, [&](const Keyword& other) { return other.name == name; }) > 0;
      }));
    }
    for (size_t count = 1; count < node.args.size(); ++count) {
      edits.push_back(ChangeNode(node, [count](Node& own) {
        own.args.resize(std::min(own.args.size(), count));
        return true;
      }));
    }
    if (node.args.empty() || node.args[0].kind == Argument::Kind::kDict ||
        node.args[0].kind == Argument::Kind::kSlice) {
      continue;
    }
    for (const Argument& item : node.args[0].items) {
      if (item.kind != Argument::Kind::kNode) continue;
      edits.push_back(ChangeNode(node, [item](Node& own) { return DropListItem(own, item); }));
    }
  }
  return edits;
}

}  // namespace matchstick
