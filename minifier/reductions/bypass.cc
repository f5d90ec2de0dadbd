// Replaces an op by something that it was computed from. Unlike a cut, this keeps the ops on either side connected, as
// a bug in fusion needs.

#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

constexpr size_t kMostOperands = 3;
constexpr size_t kMostAncestors = 2;

// The op's tensor operands, then its nearest ancestors of its own shape and dtype. Those alike come first; the others
// often cannot run, but finding that out takes no compile.
std::vector<std::string> StandIns(const Case& subject, size_t index) {
  const std::vector<Node>& nodes = subject.graph.nodes;
  const std::map<std::string, Value>& values = subject.calls.back().values;
  const auto own = values.find(nodes[index].name);
  const auto alike = [&](const std::string& name) {
    const auto other = values.find(name);
    return own != values.end() && other != values.end() && own->second.tensor.sizes == other->second.tensor.sizes &&
           own->second.tensor.dtype == other->second.tensor.dtype;
  };
  const std::vector<std::string> direct = Operands(nodes[index]);
  NodeSet ancestors(direct.begin(), direct.end());
  std::vector<std::string> operands;
  std::vector<std::string> distant;
  while (index-- > 0) {
    const Node& node = nodes[index];
    if (!ancestors.contains(node.name)) continue;
    for (const std::string& operand : Operands(node)) ancestors.insert(operand);
    if (node.yields != Node::Yields::kTensor || StartsCollective(node)) continue;
    (std::count(direct.begin(), direct.end(), node.name) > 0 ? operands : distant).push_back(node.name);
  }
  std::stable_partition(operands.begin(), operands.end(), alike);
  operands.resize(std::min(operands.size(), kMostOperands));
  std::erase_if(distant, [&](const std::string& name) { return !alike(name); });
  distant.resize(std::min(distant.size(), kMostAncestors));
  Append(operands, distant);
  return operands;
}

bool Replace(Case& subject, const std::string& name, const std::string& stand_in) {
  Graph& graph = subject.graph;
  const Node* node = FindNode(graph, name);
  if (node == nullptr || node->kind == Node::Kind::kInput || FindNode(graph, stand_in) == nullptr) return false;
  const int ops_before = CountOps(graph);
  ReplaceNode(graph, name, Argument::Reference(stand_in));
  if (subject.differentiated.erase(name) > 0) subject.differentiated.insert(stand_in);
  return CountOps(graph) > 0 && CountOps(graph) < ops_before;
}

}  // namespace

Edits Bypass(const Problem& problem) {
  const std::vector<Node>& nodes = problem.best.graph.nodes;
  Edits edits;
  for (size_t index = nodes.size(); index-- > 0;) {
    if (nodes[index].kind == Node::Kind::kInput || nodes[index].yields != Node::Yields::kTensor) continue;
    for (const std::string& stand_in : StandIns(problem.best, index)) {
      edits.push_back(
          Change([name = nodes[index].name, stand_in](Case& subject) { return Replace(subject, name, stand_in); }));
    }
  }
  return edits;
}

}  // namespace matchstick
