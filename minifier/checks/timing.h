// When compiled code counts as slow, and when timings are enough to tell. The probe has this too, so it uses only the
// standard library.
#ifndef MATCHSTICK_MINIFIER_CHECKS_TIMING_H_
#define MATCHSTICK_MINIFIER_CHECKS_TIMING_H_

#include <array>
#include <span>
#include <vector>

namespace matchstick {

// What --performance counts as a finding.
struct Thresholds {
  bool operator==(const Thresholds&) const = default;

  double slow_ratio = 1.5;
  double slow_ms = 0.2;
  double slow_compile = 60;
  double recompile_count = 3;
  double memory_ratio = 1.5;
  double memory_mib = 32;
};

struct ThresholdName {
  const char* flag;
  const char* variable;
  double Thresholds::*field;
  double least;  // It must be above this.
  const char* help;
};

inline constexpr std::array<ThresholdName, 6> kThresholdNames = {{
    {"slow-ratio", "REPRO_SLOW_RATIO", &Thresholds::slow_ratio, 1, "slow code takes this many times eager's time"},
    {"slow-ms", "REPRO_SLOW_MS", &Thresholds::slow_ms, 0, "and this many milliseconds more, in each call"},
    {"slow-compile", "REPRO_SLOW_COMPILE", &Thresholds::slow_compile, 0, "a slow compile takes this many seconds"},
    {"recompile-count", "REPRO_RECOMPILE_COUNT", &Thresholds::recompile_count, 1,
     "one guard causes this many recompiles"},
    {"memory-ratio", "REPRO_MEMORY_RATIO", &Thresholds::memory_ratio, 1,
     "high memory use is this many times eager's peak"},
    {"memory-mib", "REPRO_MEMORY_MIB", &Thresholds::memory_mib, 0, "and this many MiB more"},
}};

// A variable that is not a number in its range counts as unset.
Thresholds ThresholdsFromEnvironment();

// For a call with its backward, whose fixed overhead is about three times as high.
Thresholds WithBackward(Thresholds thresholds, bool backward);

enum class Pace { kUnsure, kFine, kSlow };

struct Timing {
  double eager = 0;  // Medians, in seconds.
  double compiled = 0;
  double ratio = 0;  // The median of compiled over eager.
  double low = 0;    // With 95% confidence, that is between these.
  double high = 0;
  Pace pace = Pace::kUnsure;
  bool settled = false;  // No more pairs are wanted.
};

// The spans hold the seconds of calls that were made in turn.
Timing JudgePairs(std::span<const double> eager, std::span<const double> compiled, const Thresholds& thresholds);
bool IsSlow(double eager, double compiled, const Thresholds& thresholds);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_TIMING_H_
