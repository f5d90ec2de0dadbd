#include "minifier/search/flakiness.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "minifier/search/search.h"
#include "support/status_macros.h"

namespace matchstick {

absl::StatusOr<Rate> MeasureRate(const Oracle& oracle, Case subject, int runs, int jobs) {
  constexpr int kRunsOfAFlakyCase = 20;
  subject.attempts = 1;
  std::atomic<int> failures = 0;
  const auto run = [&](size_t /*index*/) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Trial trial, oracle.Retry(subject));
    failures += static_cast<int>(trial.verdict == Verdict::kSame);
    return false;
  };
  RETURN_IF_ERROR(RunInOrder(runs, jobs, run));
  if (failures < runs && runs < kRunsOfAFlakyCase) {
    RETURN_IF_ERROR(RunInOrder(kRunsOfAFlakyCase - runs, jobs, run));
    runs = kRunsOfAFlakyCase;
  }
  return Rate{failures, runs};
}

int AttemptsFor(const Rate& rate, double odds) {
  constexpr int kMostAttempts = 200;
  if (!rate.flaky()) return 1;
  const double measured = std::max(rate.failures, 1) / static_cast<double>(rate.runs + 1);
  const double cautious = std::max(measured - std::sqrt(measured * (1 - measured) / rate.runs), measured / 2);
  return std::clamp(static_cast<int>(std::ceil(-std::log(odds) / std::log1p(-cautious))), 2, kMostAttempts);
}

}  // namespace matchstick
