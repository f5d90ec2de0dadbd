#include "minifier/case/case_json.h"

#include "nlohmann/json.hpp"

namespace matchstick {

NLOHMANN_JSON_SERIALIZE_ENUM(Aspect, {{Aspect::kNone, "none"},
                                      {Aspect::kOutputs, "outputs"},
                                      {Aspect::kInputs, "inputs"},
                                      {Aspect::kGradients, "gradients"},
                                      {Aspect::kAliasing, "aliasing"},
                                      {Aspect::kActivations, "activations"},
                                      {Aspect::kTangents, "tangents"},
                                      {Aspect::kException, "exception"},
                                      {Aspect::kState, "state"},
                                      {Aspect::kTypes, "types"},
                                      {Aspect::kStrides, "strides"},
                                      {Aspect::kRandom, "random"},
                                      {Aspect::kProgram, "program"}})
NLOHMANN_JSON_SERIALIZE_ENUM(BackwardPass, {{BackwardPass::kPlain, "plain"},
                                            {BackwardPass::kRetained, "retained"},
                                            {BackwardPass::kDifferentiable, "differentiable"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Fill::Kind, {{Fill::Kind::kConstant, "constant"},
                                          {Fill::Kind::kCounting, "counting"},
                                          {Fill::Kind::kNormal, "normal"},
                                          {Fill::Kind::kUniform, "uniform"},
                                          {Fill::Kind::kLiteral, "literal"},
                                          {Fill::Kind::kRecorded, "recorded"},
                                          {Fill::Kind::kSampled, "sampled"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Variant::Form, {{Variant::Form::kDynamoGraph, "dynamo"},
                                             {Variant::Form::kAtenGraph, "aten"},
                                             {Variant::Form::kExportedGraph, "exported"},
                                             {Variant::Form::kTorchCalls, "torch calls"},
                                             {Variant::Form::kSource, "source"},
                                             {Variant::Form::kScript, "script"}})

void to_json(nlohmann::json& json, const Aspect& value) { to_json<nlohmann::json>(json, value); }
void from_json(const nlohmann::json& json, Aspect& value) { from_json<nlohmann::json>(json, value); }

MATCHSTICK_DEFINE_JSON(Fill, kind, elements, low, high, blob, spots)
MATCHSTICK_DEFINE_JSON(Storage, dtype, device, size, fill)
MATCHSTICK_DEFINE_JSON(Tensor, storage, dtype, sizes, strides, offset, requires_grad, leaf, parameter, negated,
                       conjugated, zero, inference)
MATCHSTICK_DEFINE_JSON(Value, tensor, code, parts)
MATCHSTICK_DEFINE_JSON(Loop, rounds, carried)
MATCHSTICK_DEFINE_JSON(World, size, rank, backend, real, others)
MATCHSTICK_DEFINE_JSON(Call, values, modes, setup, backward, passes, overwritten, retained, forward_mode)
MATCHSTICK_DEFINE_JSON(SyntaxNode, type, field, parent, begin, end, name, stored, skipped, value)
MATCHSTICK_DEFINE_JSON(Syntax, text, nodes)
MATCHSTICK_DEFINE_JSON(Definition, provides, text, note, state)

void to_json(nlohmann::json& json, const Setting& value) { json = value.statement; }
void from_json(const nlohmann::json& json, Setting& value) { json.get_to(value.statement); }

MATCHSTICK_DEFINE_JSON(EarlierProcess, definitions, settings)

// A variant's keys stand among those of a case, a result or a repro's footer.
void to_json(nlohmann::json& json, const Variant& value) {
  json = {{"road", value.label}, {"form", value.form}, {"variant", value.id}};
}

void from_json(const nlohmann::json& json, Variant& value) {
  using Form = Variant::Form;
  value = {.label = json.value("road", ""), .id = json.value("variant", 0)};
  // The first release stored only the label.
  const auto says = [&](const char* words) { return value.label.find(words) != std::string::npos; };
  value.form = json.value("form", says("source of")     ? Form::kSource
                                  : says("ATen")        ? Form::kAtenGraph
                                  : says("exported")    ? Form::kExportedGraph
                                  : says("torch calls") ? Form::kTorchCalls
                                                        : Form::kDynamoGraph);
}

#define MATCHSTICK_CASE_FIELDS(each)                                                                               \
  NLOHMANN_JSON_PASTE(each, graph, calls, storages, definitions, source_level, compiler, options, settings,        \
                      environment, marks_dynamic, differentiated, unit_gradients, complex_loss, aspect, tolerance, \
                      warm, attempts, time_limit, memory_limit, limits_gpu, limits, expression, catches, earlier,  \
                      world, focus, loop)

void to_json(nlohmann::json& json, const Case& value) {
  const Case defaults;
  json = value.variant;
  MATCHSTICK_CASE_FIELDS(MATCHSTICK_WRITE_FIELD)
}

void from_json(const nlohmann::json& json, Case& value) {
  const auto& object = json.get_ref<const nlohmann::json::object_t&>();
  json.get_to(value.variant);
  MATCHSTICK_CASE_FIELDS(MATCHSTICK_READ_FIELD)
}

}  // namespace matchstick
