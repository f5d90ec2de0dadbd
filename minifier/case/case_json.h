// Cases as JSON. docs/formats.md describes the fields.
#ifndef MATCHSTICK_MINIFIER_CASE_CASE_JSON_H_
#define MATCHSTICK_MINIFIER_CASE_CASE_JSON_H_

#include "ir/graph_json.h"
#include "minifier/case/case.h"

namespace matchstick {

MATCHSTICK_DECLARE_JSON(Aspect);
MATCHSTICK_DECLARE_JSON(Fill);
MATCHSTICK_DECLARE_JSON(Storage);
MATCHSTICK_DECLARE_JSON(Tensor);
MATCHSTICK_DECLARE_JSON(Value);
MATCHSTICK_DECLARE_JSON(Call);
MATCHSTICK_DECLARE_JSON(SyntaxNode);
MATCHSTICK_DECLARE_JSON(Syntax);
MATCHSTICK_DECLARE_JSON(Definition);
MATCHSTICK_DECLARE_JSON(Case);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_CASE_JSON_H_
