// When each instruction of a kernel runs. A row is walked once for each phase, since what needs a reduction's result
// cannot share a walk with that reduction.
#ifndef MATCHSTICK_COMPILER_LOOPS_PHASES_H_
#define MATCHSTICK_COMPILER_LOOPS_PHASES_H_

#include <vector>

#include "compiler/loops/kernel.h"

namespace matchstick::compiler {

struct Phases {
  explicit Phases(const Kernel& kernel);

  int count() const { return static_cast<int>(walks.size()); }
  // Works out the walks again, after an emitter has changed `worth_keeping`.
  void Plan(const Kernel& kernel);

  // By instruction.
  std::vector<bool> per_element;    // It changes along the row. A reduction's own result does not.
  std::vector<int> ready;           // How many walks must be over before it can run.
  std::vector<bool> worth_keeping;  // If a later walk needs it, instead of computing it again.
  std::vector<bool> kept;           // And one does.
  std::vector<int> first_walk;
  // For each walk, in order: its reductions, and the per-element instructions that it runs or takes from an earlier
  // one.
  std::vector<std::vector<int>> walks;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_LOOPS_PHASES_H_
