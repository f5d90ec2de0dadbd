// What is to be minified, and how. Every phase of the pipeline takes one.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_TASK_H_
#define MATCHSTICK_MINIFIER_PIPELINE_TASK_H_

#include <functional>

#include "minifier/capture/run_folder.h"
#include "minifier/search/search.h"
#include "minifier/search/trial_oracle.h"

namespace matchstick {

struct MinifyOptions {
  Rules rules;               // Those that hold whatever the failure is. Their `home` is the run's folder.
  int64_t memory_limit = 0;  // The user's, for the host.
  absl::Duration budget = absl::InfiniteDuration();  // For the search.
  bool reduce = true;                                // Level 1 asks for an unreduced repro.
  bool just_failed = false;  // If no replay fails then, that is our shortcoming and not a fixed bug.
  bool may_rerun = false;    // There is a program, and --rerun was not given.
  bool moved_to_cpu = false;
  std::string simulated_gpu;  // Its architecture.
  Names skipped;              // Reductions.
  // Does to a resumed case what the command's flags have done to the capture's.
  std::function<void(Case&)> adapt = [](Case& /*subject*/) {};
};

struct Task {
  RunFolder folder() const { return {options.rules.home}; }
  bool guesses() const { return options.reduce && !options.skipped.contains("guesses"); }

  const Capture& capture;
  const MinifyOptions& options;
  Session& session;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_TASK_H_
