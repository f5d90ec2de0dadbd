#include "ir/graph_json.h"

#include <array>

#include "nlohmann/json.hpp"

namespace matchstick {
namespace {

struct Tag {
  Argument::Kind kind;
  const char* key;
  bool has_items;
};

constexpr std::array<Tag, 7> kTags = {{
    {Argument::Kind::kNode, "node", false},
    {Argument::Kind::kSubgraph, "subgraph", false},
    {Argument::Kind::kCode, "code", false},
    {Argument::Kind::kTuple, "tuple", true},
    {Argument::Kind::kList, "list", true},
    {Argument::Kind::kDict, "dict", true},
    {Argument::Kind::kSlice, "slice", true},
}};

}  // namespace

// Integers and strings stand for themselves; any other argument is an object with one key, its tag.
void to_json(nlohmann::json& json, const Argument& value) {
  if (value.kind == Argument::Kind::kInt) json = value.number;
  if (value.kind == Argument::Kind::kString) json = value.text;
  for (const Tag& tag : kTags) {
    if (tag.kind == value.kind)
      json[tag.key] = tag.has_items ? nlohmann::json(value.items) : nlohmann::json(value.text);
  }
}

void from_json(const nlohmann::json& json, Argument& value) {
  for (const Tag& tag : kTags) {
    if (!json.contains(tag.key)) continue;
    value = {.kind = tag.kind};
    if (tag.has_items) {
      json[tag.key].get_to(value.items);
    } else {
      json[tag.key].get_to(value.text);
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
