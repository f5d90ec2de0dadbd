#include "minifier/reductions/source_edit.h"

#include <utility>

namespace matchstick {

Source::Source(const Case& subject, size_t definition)
    : definition_(definition),
      text_(subject.definitions[definition].text),
      nodes_(subject.definitions[definition].syntax),
      children_(nodes_.size()) {
  for (size_t node = 1; node < nodes_.size(); ++node) children_[nodes_[node].parent].push_back(node);
}

std::string Source::Text(size_t node) const { return Text(nodes_[node].begin, nodes_[node].end); }

std::vector<size_t> Source::Children(size_t node, const std::string& field) const {
  std::vector<size_t> children = children_[node];
  if (!field.empty()) std::erase_if(children, [&](size_t child) { return nodes_[child].field != field; });
  return children;
}

size_t Source::After(size_t node) const { return children_[node].empty() ? node + 1 : After(children_[node].back()); }

bool Source::IsStatement(size_t node) const {
  const SyntaxNode& own = nodes_[node];
  const std::string& parent = nodes_[own.parent].type;
  return (own.field == "body" || own.field == "orelse" || own.field == "finalbody") && parent != "IfExp" &&
         parent != "Lambda";
}

size_t Source::Column(size_t node) const { return nodes_[node].begin - (text_.rfind('\n', nodes_[node].begin) + 1); }

std::vector<Source> Sources(const Case& subject) {
  std::vector<Source> sources;
  for (const bool entry : {true, false}) {
    for (size_t i = 0; i < subject.definitions.size(); ++i) {
      const Definition& definition = subject.definitions[i];
      const bool called = std::any_of(subject.graph.nodes.begin(), subject.graph.nodes.end(), [&](const Node& node) {
        return std::count(definition.provides.begin(), definition.provides.end(), node.target) > 0;
      });
      if (!definition.syntax.empty() && called == entry) sources.emplace_back(subject, i);
    }
  }
  return sources;
}

NodeKey::NodeKey(const Source& source, size_t node) : type(source[node].type), text(source.Text(node)) {
  for (size_t other = 0; other < node; ++other) {
    occurrence += static_cast<int>(source[other].type == type && source.Text(other) == text);
  }
}

std::optional<size_t> NodeKey::Find(const Source& source) const {
  int seen = 0;
  for (size_t node = 0; node < source.size(); ++node) {
    if (source[node].type == type && source.Text(node) == text && seen++ == occurrence) return node;
  }
  return std::nullopt;
}

Splice RemoveItem(const Source& source, size_t begin, size_t end) {
  if (source.Text(end, end + 2) == ", ") return {begin, end + 2, ""};
  if (source.Text(end, end + 1) == ",") return {begin, end + 1, ""};
  return {begin >= 2 && source.Text(begin - 2, begin) == ", " ? begin - 2 : begin, end, ""};
}

void ApplySplices(std::string& text, std::vector<Splice> splices) {
  std::ranges::stable_sort(splices, {}, &Splice::begin);
  std::string edited;
  size_t copied = 0;
  for (const Splice& splice : splices) {
    if (splice.begin < copied) continue;
    edited.append(text, copied, splice.begin - copied).append(splice.text);
    copied = splice.end;
  }
  text = edited.append(text, copied);
}

Edit EditNode(const Source& source, size_t node, std::function<std::vector<Splice>(const Source&, size_t)> plan) {
  return [definition = source.definition(), key = NodeKey(source, node), plan = std::move(plan)](const Case& base) {
    const Source current(base, definition);
    const std::optional<size_t> found = key.Find(current);
    if (!found) return std::optional<Case>();
    return Rewrite([&](Case& subject) { ApplySplices(subject.definitions[definition].text, plan(current, *found)); })(
        base);
  };
}

}  // namespace matchstick
