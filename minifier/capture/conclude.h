// Decides, once a watched process has ended, whether it met a compiler failure, and leaves a case if so.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_CONCLUDE_H_
#define MATCHSTICK_MINIFIER_CAPTURE_CONCLUDE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/capture/coverage.h"
#include "minifier/capture/events.h"
#include "minifier/capture/run_folder.h"

namespace matchstick {

struct Conclusion {
  std::optional<Failure> failure;
  bool kept = false;                     // The folder now holds a case.
  bool waits = false;                    // A replay of it has to wait out a time limit.
  double time = 0;                       // Of the failure, to find the first among several processes.
  std::optional<Failure> eager_failure;  // If the failing call fails uncompiled too. There is then no `failure`.
  std::string compiled_type;             // With that: what the compiled call raised.
  bool stopped = false;                  // It was killed in the compiler or in compiled code.
  RankEvent rank;
  int level = 2;
  int graphs = 0;
  std::vector<Path> graph_launchers;  // At level 3.
  Coverage coverage;
  std::optional<Profile> profile;   // Of several processes: one that leaves doubt, if any does.
  std::optional<Profile> findings;  // Of several processes: the profile of the one whose case was kept.
};

// What --performance goes by.
struct CostRules {
  Thresholds thresholds = ThresholdsFromEnvironment();
  bool regression = false;
};

// Turns the folder's events into case.json, or removes the folder if there is nothing to keep. `timeout` is the limit
// in seconds for which the process was stopped, or 0 if it was not. With `healthy_too`, the graphs of a process that
// met no failure are kept as its variants. `others` are the graphs of the program's other processes.
absl::StatusOr<Conclusion> Conclude(const RunFolder& folder, int timeout = 0, bool healthy_too = false,
                                    const std::vector<Case>& others = {}, const CostRules& costs = {});

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_CONCLUDE_H_
