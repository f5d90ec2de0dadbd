#include "minifier/report/dataflow.h"

#include <algorithm>

#include "re2/re2.h"

namespace matchstick {
namespace {

bool MakesView(const Node& node) {
  static const LazyRE2 kView = {
      "view(_as.*)?|reshape|(un)?flatten|(un)?squeeze|expand(_as)?|t|transpose|permute|movedim|swap(axes|dims)|narrow|"
      "select|slice|diagonal|unfold|as_strided|detach|alias|split(_with_sizes)?|chunk|unbind|getitem"};
  // A tensor as an index makes a copy.
  return RE2::FullMatch(OpName(node), *kView) && (OpName(node) != "getitem" || Operands(node).size() == 1);
}

}  // namespace

std::string Dataflow::BaseOf(const std::string& name) const { return bases_.contains(name) ? bases_.at(name) : name; }

std::vector<std::string> Dataflow::Sources(const std::vector<std::string>& names) const {
  std::vector<std::string> sources;
  for (const std::string& name : names) {
    const auto write = last_writes_.find(BaseOf(name));
    const bool written = write != last_writes_.end() && write->second.place > places_.at(name);
    if (!written || write->second.through != name) sources.push_back(name);
    if (written) sources.push_back(write->second.writer);
  }
  return sources;
}

void Dataflow::Add(const Node& node) {
  const size_t place = places_.size();
  places_[node.name] = place;
  const auto out = std::ranges::find(node.kwargs, "out", &Keyword::name);
  if (out == node.kwargs.end() && node.args.empty()) return;
  const Argument& first = out != node.kwargs.end() ? out->value : node.args[0];
  if (!Mutates(node) && !MakesView(node)) return;
  VisitArguments(first, [&](const Argument& tensor) {
    if (tensor.kind != Argument::Kind::kNode || !places_.contains(tensor.text)) return;
    const std::string base = BaseOf(tensor.text);
    bases_[node.name] = base;
    if (Mutates(node)) last_writes_[base] = {node.name, tensor.text, place};
  });
}

}  // namespace matchstick
