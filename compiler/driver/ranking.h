// Which means of multiplying matrices is the fastest on this machine. It is measured once, and kept in the cache.
#ifndef MATCHSTICK_COMPILER_DRIVER_RANKING_H_
#define MATCHSTICK_COMPILER_DRIVER_RANKING_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/passes/passes.h"

namespace matchstick::compiler {

struct Multipliers {
  // What their speed depends on, apart from the processor.
  std::function<std::string()> circumstances;
  // What runs a linear layer of this width on so many rows, or null if this build of PyTorch lacks the means.
  std::function<std::function<void()>(Multiplier, DType, int64_t rows, int64_t width)> sample;
};

// The fastest first. $MATCHSTICK_PRODUCTS may name the one to put there, and then nothing is measured.
std::vector<Multiplier> RankMultipliers(const Multipliers& multipliers, DType dtype, bool skinny);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_DRIVER_RANKING_H_
