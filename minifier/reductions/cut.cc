#include "minifier/reductions/cut.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "ir/dtype.h"

namespace matchstick {
namespace {

using Yields = Node::Yields;

bool IsSizeArithmetic(const Node& node) {
  const bool reads_data = node.target == "item" || absl::StrContains(node.target, "_local_scalar_dense");
  return node.kind != Node::Kind::kInput && node.yields == Yields::kScalar && !reads_data && !SwitchesMode(node);
}

bool SetsGradMode(const Node& node) { return absl::EndsWith(node.target, "set_grad_enabled"); }

// Dynamo records a transform such as vmap as a call that enters it and one that leaves it.
bool EntersTransform(const Node& node) { return absl::EndsWith(node.target, "_increment_nesting"); }
bool LeavesTransform(const Node& node) { return absl::EndsWith(node.target, "_decrement_nesting"); }

// Drops `with` blocks and transforms that cover nothing, and grad modes that are set again before any op runs.
void RemoveIdleSwitches(Graph& graph) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (!nodes.empty() && ((node.target == "leave" && Operands(node) == std::vector{nodes.back().name}) ||
                           (LeavesTransform(node) && EntersTransform(nodes.back())))) {
      nodes.pop_back();
      continue;
    }
    if (!nodes.empty() && SetsGradMode(node) && SetsGradMode(nodes.back())) nodes.pop_back();
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

class Cutter {
 public:
  Cutter(const Case& subject, NodeSet removed) : subject_(subject), removed_(std::move(removed)) {
    for (const Node& node : subject.graph.nodes) {
      nodes_[node.name] = &node;
      for (const std::string& operand : Operands(node)) users_[operand].push_back(&node);
      mutates_ |= Mutates(node);
    }
    std::erase_if(removed_, [&](const std::string& name) {
      return !nodes_.contains(name) || nodes_[name]->kind == Node::Kind::kInput;
    });
  }

  std::optional<Case> Cut(Expose expose) {
    RemoveDependents();
    KeepWhatCannotBeCut();
    if (removed_.empty()) return std::nullopt;
    Case result = subject_;
    result.graph.nodes.clear();
    NodeSet arithmetic;
    for (const Node& node : subject_.graph.nodes) {
      if (!removed_.contains(node.name)) {
        result.graph.nodes.push_back(node);
        if (IsSizeArithmetic(node)) arithmetic.insert(node.name);
      } else if (HasKeptUser(node.name)) {
        result.graph.nodes.push_back(AsInput(node, result));
      }
    }
    ChooseOutputs(expose, result);
    RemoveUnused(result.graph, std::move(arithmetic));
    Tidy(result);
    RemoveIdleSwitches(result.graph);
    return CountOps(result.graph) > 0 ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  bool Unpacks(const Node& node) {
    return node.target == "operator.getitem" && !node.args.empty() && node.args[0].kind == Argument::Kind::kNode &&
           nodes_[node.args[0].text]->yields == Yields::kTuple;
  }

  bool Awaits(const Node& node) {
    return OpName(node) == "wait_tensor" && Operands(node).size() == 1 && StartsCollective(*nodes_[Operands(node)[0]]);
  }

  bool HasKeptUser(const std::string& name) {
    return std::ranges::any_of(users_[name], [&](const Node* user) { return !removed_.contains(user->name); });
  }

  bool HasValue(const std::string& name) const {
    return std::ranges::all_of(subject_.calls, [&](const Call& call) { return call.values.contains(name); });
  }

  // The parts of a tuple, the wait for a collective and the end of a `with` block share the fate of the node that they
  // belong to. Size arithmetic goes with the last node that uses it.
  void RemoveDependents() {
    const std::vector<Node>& nodes = subject_.graph.nodes;
    for (const Node& node : nodes) {
      if (!Unpacks(node) && !Awaits(node) && node.target != "leave") continue;
      removed_.erase(node.name);
      if (!node.args.empty() && removed_.contains(node.args[0].text)) removed_.insert(node.name);
    }
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (IsSizeArithmetic(*node) && !users_[node->name].empty() && !HasKeptUser(node->name))
        removed_.insert(node->name);
    }
  }

  void KeepWhatCannotBeCut() {
    const std::vector<Node>& nodes = subject_.graph.nodes;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (HasKeptUser(node->name) && !HasValue(node->name)) removed_.erase(node->name);
    }
  }

  Node AsInput(const Node& node, Case& result) const {
    // Only a graph that writes to its inputs minds that they are leaves.
    for (Call& call : result.calls) call.values.at(node.name).tensor.leaf |= !mutates_;
    return {.name = node.name,
            .kind = Node::Kind::kInput,
            .yields = node.yields,
            .symbols = node.symbols,
            .label = node.label.empty() ? "x" : node.label};
  }

  // Whether a node that stays should be returned, to stand in for the removed nodes that read it.
  bool ShouldExpose(const Node& node, Expose expose) {
    if (node.kind == Node::Kind::kInput || removed_.contains(node.name)) return false;
    if (node.yields != Yields::kTensor && (node.yields != Yields::kTuple || HasKeptUser(node.name))) return false;
    bool lost_user = false;
    bool still_read = false;
    bool written = false;
    for (const Node* user : users_[node.name]) {
      if (removed_.contains(user->name)) {
        lost_user = true;
      } else if (Mutates(*user) && Operands(*user)[0] == node.name) {
        written |= users_[user->name].empty();
      } else {
        still_read |= user->yields != Yields::kScalar;
      }
    }
    return lost_user && (!still_read || written || expose == Expose::kFrontier);
  }

  void ChooseOutputs(Expose expose, Case& result) {
    std::vector<Argument>& outputs = result.graph.result.items;
    std::erase_if(outputs, [&](const Argument& output) { return removed_.contains(output.text); });
    for (const Node& node : subject_.graph.nodes) {
      if (!ShouldExpose(node, expose)) continue;
      outputs.push_back(Argument::Reference(node.name));
      const auto value = subject_.calls.back().values.find(node.name);
      if (HasBackward(subject_) && value != subject_.calls.back().values.end() && value->second.tensor.requires_grad) {
        result.differentiated.insert(node.name);
        result.complex_loss |= FindDtype(value->second.tensor.dtype).kind == Dtype::Kind::kComplex;
      }
    }
  }

  const Case& subject_;
  NodeSet removed_;
  absl::flat_hash_map<std::string, const Node*> nodes_;
  std::map<std::string, std::vector<const Node*>> users_;
  bool mutates_ = false;
};

}  // namespace

bool SwitchesMode(const Node& node) {
  return absl::StartsWith(node.target, "enter.") || node.target == "leave" || SetsGradMode(node) ||
         EntersTransform(node) || LeavesTransform(node);
}

bool StartsCollective(const Node& node) {
  return absl::StrContains(node.target, "c10d_functional") && OpName(node) != "wait_tensor";
}

std::vector<std::string> Statements(const Graph& graph) {
  std::vector<std::string> names;
  NodeSet tuples;
  for (const Node& node : graph.nodes) {
    if (node.yields == Yields::kTuple) tuples.insert(node.name);
    const bool unpacks = node.target == "operator.getitem" && !node.args.empty() && tuples.contains(node.args[0].text);
    if (node.kind != Node::Kind::kInput && !unpacks && !IsSizeArithmetic(node) && !SwitchesMode(node)) {
      names.push_back(node.name);
    }
  }
  return names;
}

std::optional<Case> Cut(const Case& subject, NodeSet removed, Expose expose) {
  return Cutter(subject, std::move(removed)).Cut(expose);
}

std::optional<Case> KeepOnly(const Case& subject, const NodeSet& kept) {
  NodeSet removed;
  for (const std::string& name : Statements(subject.graph)) {
    if (!kept.contains(name)) removed.insert(name);
  }
  return removed.empty() ? std::nullopt : Cut(subject, std::move(removed));
}

std::optional<Case> Focused(Case subject) {
  const NodeSet focus = std::exchange(subject.focus, {});
  for (const auto& [input, source] : subject.loop.carried) {
    if (FindNode(subject.graph, source) != nullptr) subject.graph.result.items.push_back(Argument::Reference(source));
  }
  std::optional<Case> focused = KeepOnly(subject, focus);
  if (focused) ForgetObservations(*focused);
  return focused;
}

NodeSet Repeats(const Case& subject) {
  const std::vector<std::string> statements = Statements(subject.graph);
  NodeSet repeats(statements.begin(), statements.end());
  std::set<std::tuple<std::string, int, std::string, std::string, Sizes>> seen;
  for (const Node& node : subject.graph.nodes) {
    const auto value = subject.calls.back().values.find(node.name);
    const Tensor tensor = value == subject.calls.back().values.end() ? Tensor() : value->second.tensor;
    if (node.source.file.empty() ||
        seen.emplace(node.source.file, node.source.line, node.target, tensor.dtype, tensor.sizes).second) {
      repeats.erase(node.name);
    }
  }
  return repeats;
}

void RemoveUnused(Graph& graph, NodeSet suspects) {
  const std::vector<std::string> outputs = Outputs(graph);
  NodeSet used(outputs.begin(), outputs.end());
  NodeSet unused;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool pure =
        node->kind != Node::Kind::kInput && node->yields != Yields::kNothing && !Mutates(*node) && !SwitchesMode(*node);
    const bool goes = pure && suspects.contains(node->name) && !used.contains(node->name);
    if (goes) unused.insert(node->name);
    for (const std::string& operand : Operands(*node)) (goes ? suspects : used).insert(operand);
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return unused.contains(node.name); });
  RemoveIdleSwitches(graph);
}

void ReplaceNode(Graph& graph, const std::string& name, const Argument& replacement) {
  const std::vector<std::string> operands = Operands(*FindNode(graph, name));
  ReplaceUses(graph, name, replacement);
  std::erase_if(graph.nodes, [&](const Node& node) { return node.name == name; });
  RemoveUnused(graph, {operands.begin(), operands.end()});
}

}  // namespace matchstick
