// Failures that do not happen every time.
#ifndef MATCHSTICK_MINIFIER_SEARCH_FLAKINESS_H_
#define MATCHSTICK_MINIFIER_SEARCH_FLAKINESS_H_

#include "minifier/search/oracle.h"

namespace matchstick {

struct Rate {
  bool flaky() const { return failures < runs; }

  int failures = 0;
  int runs = 0;
};

// Runs one attempt of the case `runs` times, and more often if that shows it to be flaky.
absl::StatusOr<Rate> MeasureRate(const Oracle& oracle, Case subject, int runs, int jobs);

// How many attempts a script must make to miss the failure less than once in `odds` runs, with an allowance for how
// roughly the rate is known.
int AttemptsFor(const Rate& rate, double odds);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_FLAKINESS_H_
