#include "minifier/checks/timing.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

namespace matchstick {
namespace {

constexpr size_t kFewestPairs = 6;  // All of fewer can fall on one side of their median too often.
constexpr size_t kMostPairs = 60;
constexpr double kMostSecondsOfPairs = 10;
constexpr double kNarrowInterval = 1.25;

// How many of `count` sorted values lie outside each end of a 95% interval for their median.
size_t OutsideInterval(size_t count) {
  double term = std::pow(0.5, count);
  size_t outside = 0;
  for (double tail = term;; ++outside) {
    term *= static_cast<double>(count - outside) / static_cast<double>(outside + 1);
    tail += term;
    if (tail > 0.025) return outside;
  }
}

double MedianOf(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

Thresholds ThresholdsFromEnvironment() {
  Thresholds thresholds;
  for (const ThresholdName& name : kThresholdNames) {
    const char* text = std::getenv(name.variable);
    const double value = text == nullptr ? 0 : std::strtod(text, nullptr);
    if (value > name.least && std::isfinite(value)) thresholds.*name.field = value;
  }
  return thresholds;
}

Thresholds WithBackward(Thresholds thresholds, bool backward) {
  thresholds.slow_ms *= backward ? 3 : 1;
  return thresholds;
}

bool IsSlow(double eager, double compiled, const Thresholds& thresholds) {
  return compiled >= thresholds.slow_ratio * eager && 1e3 * (compiled - eager) >= thresholds.slow_ms;
}

Timing JudgePairs(std::span<const double> eager, std::span<const double> compiled, const Thresholds& thresholds) {
  constexpr double kTick = 1e-9;
  const size_t count = std::min({eager.size(), compiled.size(), kMostPairs});
  if (count == 0) return {};
  std::vector<double> ratios;
  size_t slow = 0;
  double spent = 0;
  for (size_t i = 0; i < count; ++i) {
    ratios.push_back(std::max(compiled[i], kTick) / std::max(eager[i], kTick));
    slow += IsSlow(eager[i], compiled[i], thresholds) ? 1 : 0;
    spent += eager[i] + compiled[i];
  }
  std::ranges::sort(ratios);
  const size_t outside = count < kFewestPairs ? 0 : OutsideInterval(count);
  Timing timing = {.eager = MedianOf({eager.begin(), eager.end()}),
                   .compiled = MedianOf({compiled.begin(), compiled.end()}),
                   .ratio = MedianOf(ratios),
                   .low = ratios[outside],
                   .high = ratios[count - 1 - outside]};
  if (count < kFewestPairs) return timing;
  const bool sure = std::min(slow, count - slow) <= outside;
  timing.settled = sure || count == kMostPairs || spent > kMostSecondsOfPairs;
  // A narrow interval around the threshold is no fault of the machine's.
  if (sure || (timing.settled && timing.high < kNarrowInterval * timing.low))
    timing.pace = 2 * slow > count ? Pace::kSlow : Pace::kFine;
  return timing;
}

}  // namespace matchstick
