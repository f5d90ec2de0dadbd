#include "minifier/case/case_json.h"

#include "nlohmann/json.hpp"

namespace matchstick {

NLOHMANN_JSON_SERIALIZE_ENUM(Aspect, {{Aspect::kNone, "none"},
                                      {Aspect::kOutputs, "outputs"},
                                      {Aspect::kInputs, "inputs"},
                                      {Aspect::kGradients, "gradients"},
                                      {Aspect::kAliasing, "aliasing"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Fill::Kind, {{Fill::Kind::kConstant, "constant"},
                                          {Fill::Kind::kCounting, "counting"},
                                          {Fill::Kind::kNormal, "normal"},
                                          {Fill::Kind::kUniform, "uniform"},
                                          {Fill::Kind::kLiteral, "literal"},
                                          {Fill::Kind::kRecorded, "recorded"},
                                          {Fill::Kind::kSampled, "sampled"}})

void to_json(nlohmann::json& json, const Aspect& value) { to_json<nlohmann::json>(json, value); }
void from_json(const nlohmann::json& json, Aspect& value) { from_json<nlohmann::json>(json, value); }

MATCHSTICK_DEFINE_JSON(Fill, kind, elements, low, high, blob, spots)
MATCHSTICK_DEFINE_JSON(Storage, dtype, device, size, fill)
MATCHSTICK_DEFINE_JSON(Tensor, storage, dtype, sizes, strides, offset, requires_grad, leaf, parameter, negated,
                       conjugated, zero, inference)
MATCHSTICK_DEFINE_JSON(Value, tensor, code)
MATCHSTICK_DEFINE_JSON(Call, values, modes, setup, backward)
MATCHSTICK_DEFINE_JSON(SyntaxNode, type, field, parent, begin, end, name, stored, skipped, value)
MATCHSTICK_DEFINE_JSON(Syntax, text, nodes)
MATCHSTICK_DEFINE_JSON(Definition, provides, text, note)
MATCHSTICK_DEFINE_JSON(Case, road, graph, calls, storages, definitions, source_level, compiler, options, settings,
                       environment, marks_dynamic, differentiated, unit_gradients, complex_loss, aspect, tolerance,
                       warm, attempts, time_limit, memory_limit, limits_gpu)

}  // namespace matchstick
