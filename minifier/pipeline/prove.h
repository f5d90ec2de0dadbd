// The third phase: writes the best case as a repro, and verifies it, or else the last earlier one that holds.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_PROVE_H_
#define MATCHSTICK_MINIFIER_PIPELINE_PROVE_H_

#include <string>

#include "minifier/pipeline/reduce.h"
#include "minifier/pipeline/verification.h"

namespace matchstick {

struct Repro {
  Case subject;  // With its small data spelled out.
  Failure failure;
  std::string text;
};

struct Proof {
  Reduced reduced;  // As far as it held.
  Repro repro;
  std::optional<Verification> verification;  // Of that repro. There is none if it was interrupted.
};

// Meanwhile it looks for a second bug. Whatever becomes of that costs the proof nothing.
absl::StatusOr<Proof> Prove(const Task& task, const Start& start, Reduced reduced, const Stop& stop);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_PROVE_H_
