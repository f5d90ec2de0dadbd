#include "ir/graph_json.h"

#include "nlohmann/json.hpp"

namespace matchstick {
namespace {

constexpr std::pair<Argument::Kind, const char*> kTags[] = {
    {Argument::Kind::kNode, "node"},   {Argument::Kind::kSubgraph, "subgraph"}, {Argument::Kind::kCode, "code"},
    {Argument::Kind::kTuple, "tuple"}, {Argument::Kind::kList, "list"},         {Argument::Kind::kDict, "dict"},
    {Argument::Kind::kSlice, "slice"},
};

bool HasItems(Argument::Kind kind) { return kind >= Argument::Kind::kTuple; }

}  // namespace

// Integers and strings stand for themselves; any other argument is an object with one key, its tag.
void to_json(nlohmann::json& json, const Argument& value) {
  if (value.kind == Argument::Kind::kInt) json = value.number;
  if (value.kind == Argument::Kind::kString) json = value.text;
  for (const auto& [kind, key] : kTags) {
    if (kind == value.kind) json[key] = HasItems(kind) ? nlohmann::json(value.items) : nlohmann::json(value.text);
  }
}

void from_json(const nlohmann::json& json, Argument& value) {
  for (const auto& [kind, key] : kTags) {
    if (!json.contains(key)) continue;
    value = {.kind = kind};
    if (HasItems(kind)) {
      json[key].get_to(value.items);
    } else {
      json[key].get_to(value.text);
    }
    return;
  }
  value = json.is_string() ? Argument::String(json.get<std::string>()) : Argument::Int(json.get<int64_t>());
}

NLOHMANN_JSON_SERIALIZE_ENUM(Node::Kind, {{Node::Kind::kFunction, "function"},
                                          {Node::Kind::kInput, "input"},
                                          {Node::Kind::kMethod, "method"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Node::Yields, {{Node::Yields::kObject, "object"},
                                            {Node::Yields::kTensor, "tensor"},
                                            {Node::Yields::kTuple, "tuple"},
                                            {Node::Yields::kScalar, "scalar"},
                                            {Node::Yields::kNothing, "nothing"}})

MATCHSTICK_DEFINE_JSON(Keyword, name, value)
MATCHSTICK_DEFINE_JSON(SourceLine, file, line, function, code, library)
MATCHSTICK_DEFINE_JSON(Node, name, kind, target, args, kwargs, yields, symbols, label, origin, source)
MATCHSTICK_DEFINE_JSON(Graph, name, nodes, result, subgraphs)

}  // namespace matchstick
