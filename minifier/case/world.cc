#include "minifier/case/world.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace matchstick {
namespace {

constexpr const char* kOtherPrefix = "other.";

bool IsCollective(const Node& node) {
  return absl::StrContains(node.target, "c10d") && !node.args.empty() && node.args.back().kind == Argument::Kind::kCode;
}

void Prefix(Graph& graph, bool nodes_too) {
  const auto rename = [&](Argument& argument) {
    if (argument.kind == Argument::Kind::kSubgraph) argument.text.insert(0, "other_");
    if (argument.kind == Argument::Kind::kNode && nodes_too) argument.text.insert(0, kOtherPrefix);
  };
  for (Node& node : graph.nodes) {
    RewriteArguments(node, rename);
    if (nodes_too) node.name.insert(0, kOtherPrefix);
  }
  RewriteArguments(graph.result, rename);
  for (Graph& subgraph : graph.subgraphs) {
    subgraph.name.insert(0, "other_");
    Prefix(subgraph, /*nodes_too=*/false);
  }
}

Case PartOf(Case subject, bool other) {
  const auto foreign = [&](const std::string& name) { return name.starts_with(kOtherPrefix) != other; };
  std::erase_if(subject.graph.nodes, [&](const Node& node) { return foreign(node.name); });
  std::erase_if(subject.graph.result.items, [&](const Argument& output) { return foreign(output.text); });
  Tidy(subject);
  return subject;
}

}  // namespace

std::string RanksText(std::vector<int> ranks, int size) {
  constexpr size_t kMostNamed = 8;
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  if (ranks.size() == 1) return absl::StrCat("rank ", ranks[0], " of ", size);
  if (std::ssize(ranks) == size) return size == 2 ? "both ranks" : absl::StrCat("all ", size, " ranks");
  const size_t named = std::min(ranks.size() - 1, kMostNamed);
  const std::string last =
      named + 1 == ranks.size() ? absl::StrCat(ranks.back()) : absl::StrCat(ranks.size() - named, " more");
  ranks.resize(named);
  return absl::StrCat("ranks ", absl::StrJoin(ranks, ", "), " and ", last, " of ", size);
}

void ResizeWorld(Case& subject, int size) {
  World& world = subject.world;
  for (Node& node : subject.graph.nodes) {
    // A gather or a scatter is told the size of its group, just before the group's name.
    if (IsCollective(node) && node.args.size() > 2 && node.args.end()[-2] == Argument::Int(world.size))
      node.args.end()[-2].number = size;
  }
  world.size = size;
  world.rank = std::min(world.rank, size - 1);
  if (!world.others.empty()) world.others = {world.rank == 0 ? size - 1 : 0};
}

void DropSubgroups(Case& subject) {
  for (Node& node : subject.graph.nodes) {
    if (IsCollective(node)) node.args.back().text = kWorld;
  }
}

Case SideBySide(Case own, Case other, const std::set<int>& others) {
  Prefix(other.graph, /*nodes_too=*/true);
  const auto append = [](auto& all, const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  append(own.graph.nodes, other.graph.nodes);
  append(own.graph.subgraphs, other.graph.subgraphs);
  append(own.graph.result.items, other.graph.result.items);
  for (auto& [name, value] : other.calls[0].values) {
    value.tensor.storage.insert(0, value.tensor.storage.empty() ? "" : kOtherPrefix);
    for (Tensor& part : value.parts) part.storage.insert(0, kOtherPrefix);
    own.calls[0].values[kOtherPrefix + name] = value;
  }
  for (const auto& [name, storage] : other.storages) own.storages[kOtherPrefix + name] = storage;
  for (const std::string& name : other.differentiated) own.differentiated.insert(kOtherPrefix + name);
  own.calls[0].backward |= other.calls[0].backward;
  for (const Definition& definition : other.definitions) {
    if (std::ranges::count(own.definitions, definition.provides, &Definition::provides) == 0)
      own.definitions.push_back(definition);
  }
  own.world.real = true;
  own.world.others = others;
  Tidy(own);
  return own;
}

Case OwnPart(const Case& subject) { return PartOf(subject, /*other=*/false); }
Case OtherPart(const Case& subject) { return PartOf(subject, /*other=*/true); }

}  // namespace matchstick
