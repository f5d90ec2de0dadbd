#include "ir/graph.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace matchstick {
namespace {

auto* FindByName(auto& range, std::string_view name) {
  auto found = std::ranges::find_if(range, [&](const auto& item) { return item.name == name; });
  return found == range.end() ? nullptr : &*found;
}

std::vector<std::string> NodesUsedBy(const auto& user) {
  std::vector<std::string> names;
  VisitArguments(user, [&](const Argument& argument) {
    if (argument.kind == Argument::Kind::kNode) names.push_back(argument.text);
  });
  return names;
}

bool IsDottedName(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '.');
  return std::ranges::all_of(parts, IsIdentifier);
}

absl::Status VerifyBody(const Graph& body, const Graph& outermost) {
  absl::flat_hash_set<std::string> defined;
  std::string fault;
  const auto check = [&](const Argument& argument) {
    using Kind = Argument::Kind;
    if (argument.kind == Kind::kNode && !defined.contains(argument.text)) {
      fault = absl::StrCat("uses ", argument.text, " before it is defined");
    } else if (argument.kind == Kind::kSubgraph && FindSubgraph(outermost, argument.text) == nullptr) {
      fault = absl::StrCat("uses the missing subgraph ", argument.text);
    } else if ((argument.kind == Kind::kSlice && argument.items.size() != 3) ||
               (argument.kind == Kind::kDict && argument.items.size() % 2 != 0)) {
      fault = "has an incomplete slice or dict";
    }
  };
  for (const Node& node : body.nodes) {
    VisitArguments(node, check);
    if (node.kind != Node::Kind::kInput && !IsDottedName(node.target)) fault = "has a target that is not a name";
    if (node.kind == Node::Kind::kMethod && node.args.empty()) fault = "calls a method of nothing";
    if (node.target == kAutogradFunction && (node.args.size() < 2 || node.args[0].kind != Argument::Kind::kSubgraph ||
                                             node.args[1].kind != Argument::Kind::kSubgraph)) {
      fault = "lacks its forward or backward";
    }
    if (!defined.insert(node.name).second) fault = "is defined twice";
    if (!fault.empty()) return absl::InvalidArgumentError(absl::StrCat("node ", node.name, " ", fault));
  }
  VisitArguments(body.result, check);
  return fault.empty() ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrCat("the result ", fault));
}

}  // namespace

void VisitArguments(const Argument& argument, absl::FunctionRef<void(const Argument&)> visit) {
  visit(argument);
  for (const Argument& item : argument.items) VisitArguments(item, visit);
}

void VisitArguments(const Node& node, absl::FunctionRef<void(const Argument&)> visit) {
  for (const Argument& argument : node.args) VisitArguments(argument, visit);
  for (const Keyword& keyword : node.kwargs) VisitArguments(keyword.value, visit);
}

void RewriteArguments(Argument& argument, absl::FunctionRef<void(Argument&)> rewrite) {
  for (Argument& item : argument.items) RewriteArguments(item, rewrite);
  rewrite(argument);
}

void RewriteArguments(Node& node, absl::FunctionRef<void(Argument&)> rewrite) {
  for (Argument& argument : node.args) RewriteArguments(argument, rewrite);
  for (Keyword& keyword : node.kwargs) RewriteArguments(keyword.value, rewrite);
}

std::vector<std::string> Operands(const Node& node) { return NodesUsedBy(node); }
std::vector<std::string> Outputs(const Graph& graph) { return NodesUsedBy(graph.result); }

std::vector<const Node*> Inputs(const Graph& graph) {
  std::vector<const Node*> inputs;
  for (const Node& node : graph.nodes) {
    if (node.kind == Node::Kind::kInput) inputs.push_back(&node);
  }
  return inputs;
}

const Node* FindNode(const Graph& graph, std::string_view name) { return FindByName(graph.nodes, name); }
Node* FindNode(Graph& graph, std::string_view name) { return FindByName(graph.nodes, name); }
const Graph* FindSubgraph(const Graph& graph, std::string_view name) { return FindByName(graph.subgraphs, name); }
Graph* FindSubgraph(Graph& graph, std::string_view name) { return FindByName(graph.subgraphs, name); }

void ReplaceUses(Graph& graph, const std::string& name, const Argument& replacement) {
  const auto replace = [&](Argument& argument) {
    if (argument.kind == Argument::Kind::kNode && argument.text == name) argument = replacement;
  };
  for (Node& node : graph.nodes) RewriteArguments(node, replace);
  RewriteArguments(graph.result, replace);
}

std::string OpName(const Node& node) {
  const std::vector<std::string> parts = absl::StrSplit(node.target, '.');
  return node.target.starts_with("torch.ops.") && parts.size() > 3 ? parts[3] : parts.back();
}

bool Mutates(const Node& node) {
  static const auto& in_place =
      *new absl::flat_hash_set<std::string>{"setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod",
                                            "ipow",    "iand", "ior",  "ixor", "ilshift",  "irshift",   "imatmul"};
  if (node.kind == Node::Kind::kInput || node.yields == Node::Yields::kScalar) return false;
  const std::string name = OpName(node);
  if (node.target.starts_with("operator.")) return in_place.contains(name);
  if (name.ends_with("_") && !name.ends_with("__")) return true;
  return std::ranges::any_of(node.kwargs, [](const Keyword& keyword) {
    return keyword.name == "out" || (keyword.name == "inplace" && keyword.value.text == "True");
  });
}

bool IsSymbolic(const Node& node) {
  return !std::ranges::all_of(node.symbols, [](const std::string& size) { return size.empty(); });
}

int CountOps(const Graph& graph) {
  int count = 0;
  absl::flat_hash_set<std::string> tuples;
  for (const Node& node : graph.nodes) {
    if (node.yields == Node::Yields::kTuple) tuples.insert(node.name);
    if (node.kind == Node::Kind::kInput) continue;
    const bool unpacks = node.target == "operator.getitem" && !node.args.empty() && tuples.contains(node.args[0].text);
    const bool computes = node.yields == Node::Yields::kTensor || node.yields == Node::Yields::kTuple ||
                          Mutates(node) || node.target == "item";
    count += static_cast<int>(computes && !unpacks);
  }
  for (const Graph& subgraph : graph.subgraphs) count += CountOps(subgraph);
  return count;
}

bool IsIdentifier(std::string_view text) {
  // Python allows letters outside ASCII in names; no such byte can end a name or a line.
  const auto is_part = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_' || c >= 0x80; };
  return !text.empty() && !absl::ascii_isdigit(text[0]) && std::ranges::all_of(text, is_part);
}

absl::Status VerifyGraph(const Graph& graph) {
  absl::Status status = VerifyBody(graph, graph);
  for (const Graph& subgraph : graph.subgraphs) {
    status.Update(VerifyBody(subgraph, graph));
    if (!subgraph.subgraphs.empty()) {
      status.Update(absl::InvalidArgumentError(absl::StrCat("subgraph ", subgraph.name, " has subgraphs of its own")));
    }
  }
  return status;
}

}  // namespace matchstick
