// Graphs as JSON. The readers throw nlohmann::json::exception on a wrong shape.
#ifndef MATCHSTICK_IR_GRAPH_JSON_H_
#define MATCHSTICK_IR_GRAPH_JSON_H_

#include "ir/graph.h"
#include "nlohmann/json_fwd.hpp"

// Declares the pair of functions that nlohmann_json finds by name.
#define MATCHSTICK_DECLARE_JSON(Type)                    \
  void to_json(nlohmann::json& json, const Type& value); \
  void from_json(const nlohmann::json& json, Type& value) /* NOLINT(bugprone-macro-parentheses) */

// Defines that pair over the listed fields. A field that holds its default is left out, and gets it back when read.
#define MATCHSTICK_DEFINE_JSON(Type, ...)                                                            \
  void to_json(nlohmann::json& json, const Type& value) {                                            \
    const Type defaults{};                                                                           \
    json = nlohmann::json::object();                                                                 \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(MATCHSTICK_WRITE_FIELD, __VA_ARGS__))                   \
  }                                                                                                  \
  void from_json(const nlohmann::json& json, Type& value) { /* NOLINT(bugprone-macro-parentheses) */ \
    const auto& object = json.get_ref<const nlohmann::json::object_t&>();                            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, __VA_ARGS__))                    \
  }
#define MATCHSTICK_WRITE_FIELD(field) \
  if (!(value.field == defaults.field)) json[#field] = value.field;
#define MATCHSTICK_READ_FIELD(field) \
  if (const auto found = object.find(#field); found != object.end()) found->second.get_to(value.field);

namespace matchstick {

MATCHSTICK_DECLARE_JSON(Argument);
MATCHSTICK_DECLARE_JSON(Keyword);
MATCHSTICK_DECLARE_JSON(SourceLine);
MATCHSTICK_DECLARE_JSON(Node);
MATCHSTICK_DECLARE_JSON(Graph);

}  // namespace matchstick

#endif  // MATCHSTICK_IR_GRAPH_JSON_H_
