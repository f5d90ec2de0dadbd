// What ChooseLibraries may make of one node. A chooser gives nothing if the node is to stay as it is.
#ifndef MATCHSTICK_COMPILER_PASSES_CHOICES_H_
#define MATCHSTICK_COMPILER_PASSES_CHOICES_H_

#include <optional>
#include <set>
#include <vector>

#include "compiler/passes/decomposition.h"

namespace matchstick::compiler {

struct Choice {
  const Parts& call;
  Builder& builder;
  const Facts& facts;
  const std::set<int>& changing;  // The groups that are written to. An input has the same one in both graphs.
  bool unchanged;                 // No node writes to the operands.
};

// Whether it is floats on a CPU, in a layout and of a size that are known.
bool SuitsRoutines(const FakeTensor& tensor, const Shapes& shapes);
Argument CallRoutine(Builder& builder, const char* target, const std::vector<Argument>& arrays,
                     const std::vector<double>& numbers, const Fake& value);

std::optional<Argument> ChooseConvolution(const Choice& choice);
std::optional<Argument> ChooseConvolutionGradient(const Choice& choice);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_CHOICES_H_
