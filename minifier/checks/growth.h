// How the time of a compile grows with the rounds of an unrolled loop. A script compiles the loop with ever more
// rounds, and times out as soon as the growth is plain, so no trial waits as long as the program did.
#ifndef MATCHSTICK_MINIFIER_CHECKS_GROWTH_H_
#define MATCHSTICK_MINIFIER_CHECKS_GROWTH_H_

#include <optional>
#include <string>

#include "minifier/checks/check.h"

namespace matchstick {

// The measurement that holds the seconds which the program waited for its compile.
inline constexpr const char* kWaited = "program_seconds";

struct Growth {
  int rounds = 0;            // Those that timed out.
  double seconds = 0;        // The limit that they ran into.
  double per_round = 0;      // At least.
  bool superlinear = false;  // Linear growth would not have reached that limit.
  std::string text;
};

// Nothing unless the failure is that of such a script.
std::optional<Growth> GrowthOf(const Failure& failure);
// Whether that growth accounts for the reference, which is the program's failure or an earlier replay's.
bool Explains(const Failure& found, const Failure& reference);

// `start` holds the first entries of the script's figures.
void EmitGrowth(const Case& subject, const std::string& start, Harness& harness);
void GrowthPolicy(const Case& subject, TrialPolicy& policy);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_GROWTH_H_
