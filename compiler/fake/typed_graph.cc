#include "compiler/fake/typed_graph.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/errors.h"

namespace matchstick::compiler {
namespace {

std::string ArgumentText(const Argument& argument) {
  if (argument.kind == Argument::Kind::kInt) return absl::StrCat(argument.number);
  if (argument.kind == Argument::Kind::kString) return absl::StrCat("'", absl::CEscape(argument.text), "'");
  if (!argument.text.empty()) return argument.text;
  const auto append = [](std::string* out, const Argument& item) { *out += ArgumentText(item); };
  return absl::StrCat("[", absl::StrJoin(argument.items, ", ", append), "]");
}

}  // namespace

void TypedGraph::Add(Node node, Facts facts) {
  if (!positions_.try_emplace(node.name, size()).second) throw InternalError(node.name + " is defined twice");
  graph_.nodes.push_back(std::move(node));
  facts_.push_back(std::move(facts));
}

void TypedGraph::Truncate(size_t count) {
  for (; size() > count; facts_.pop_back(), graph_.nodes.pop_back()) positions_.erase(graph_.nodes.back().name);
}

size_t TypedGraph::PositionOf(const std::string& name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) throw InternalError(name + " is used before it is defined");
  return found->second;
}

Fake TypedGraph::ValueOf(const Argument& argument) const {
  if (argument.kind == Argument::Kind::kNode) return facts_[PositionOf(argument.text)].value;
  if (argument.kind == Argument::Kind::kInt) return Fake::Of(Expr(argument.number));
  if (argument.kind != Argument::Kind::kTuple && argument.kind != Argument::Kind::kList) return {};
  Fake list = {.kind = Fake::Kind::kList};
  for (const Argument& item : argument.items) list.items.push_back(ValueOf(item));
  return list;
}

FakeTensor TypedGraph::NewTensor(DType dtype, Device device, const Exprs& sizes, const Exprs& strides) const {
  FakeTensor tensor = {.dtype = dtype, .device = device, .sizes = sizes, .strides = strides};
  const int id = context_->storages++;
  tensor.storage =
      std::make_shared<FakeStorage>(FakeStorage{.id = id, .group = id, .origin = 0, .size = Extent(tensor)});
  return tensor;
}

Fake TypedGraph::WithNewStorages(Fake value, int group) const {
  for (Fake& item : value.items) item = WithNewStorages(std::move(item), group);
  if (value.kind == Fake::Kind::kTensor || value.kind == Fake::Kind::kObject) {
    const int id = context_->storages++;
    value.tensor.offset = 0;
    value.tensor.storage =
        std::make_shared<FakeStorage>(FakeStorage{.id = id, .group = group < 0 ? id : group, .foreign = true});
  }
  return value;
}

std::string ShortName(const std::string& target) {
  return target.starts_with(kAten) ? target.substr(kAten.size()) : target;
}

std::string OpAt(const std::string& op, const SourceLine& source) {
  return source.file.empty() ? op : absl::StrCat(op, " at ", source.file, ":", source.line);
}

std::string ToString(const TypedGraph& graph) {
  std::string text;
  for (size_t position = 0; position < graph.size(); ++position) {
    const Node& node = graph.node(position);
    const Facts& facts = graph.facts(position);
    std::vector<std::string> arguments;
    for (const Argument& argument : node.args) arguments.push_back(ArgumentText(argument));
    for (const Keyword& keyword : node.kwargs) arguments.push_back(keyword.name + "=" + ArgumentText(keyword.value));
    absl::StrAppend(&text, node.name, ": ", ToString(facts.value));
    if (node.kind != Node::Kind::kInput)
      absl::StrAppend(&text, " = ", ShortName(node.target), "(", absl::StrJoin(arguments, ", "), ")");
    absl::StrAppend(&text, facts.why.empty() ? "" : "  # falls back: ", facts.why, "\n");
  }
  return absl::StrCat(text, "return ", ArgumentText(graph.graph().result), "\n");
}

}  // namespace matchstick::compiler
