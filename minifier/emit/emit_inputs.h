// Writes the statements that rebuild a case's inputs: their values, layouts, sharing and flags.
#ifndef MATCHSTICK_MINIFIER_EMIT_EMIT_INPUTS_H_
#define MATCHSTICK_MINIFIER_EMIT_EMIT_INPUTS_H_

#include <map>
#include <string>
#include <vector>

#include "minifier/case/case.h"
#include "minifier/emit/python_text.h"

namespace matchstick {

struct InputsText {
  Lines statements;
  std::vector<std::vector<std::string>> arguments;  // For each call.
  std::vector<std::string> tensors;                 // The variables of all tensor inputs.
  std::vector<std::string> leaves;                  // Of those that collect a gradient.
  bool seeded = false;                              // Whether the statements draw random numbers.
};

// `parameters` is what the function calls each input; the variables are named after them.
InputsText EmitInputs(const Case& subject, const std::map<std::string, std::string>& parameters, Scope& scope);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_EMIT_INPUTS_H_
