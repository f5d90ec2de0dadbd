// The phases of the pipeline, in their order, and what each hands to the next. Each has a source file of its own.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_PHASES_H_
#define MATCHSTICK_MINIFIER_PIPELINE_PHASES_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/pipeline/task.h"
#include "minifier/pipeline/verification.h"
#include "minifier/search/flakiness.h"

namespace matchstick {

struct Start {
  Step step;
  Rules rules;
  int size_before = 0;
  std::optional<Case> whole;  // The variant before any reduction, unless the run was resumed.
};

struct Replay {
  std::optional<Start> start;
  Trial first;       // What the first variant did, to explain why there is no start.
  int attempts = 0;  // How often it was repeated, in case the failure is rare.
};

// Tries each replay variant in turn, and with `guess` small parts of the likeliest first. If none fails, the failure
// may be flaky, and the first is tried in a loop.
absl::StatusOr<Replay> Reproduce(const Task& task, bool guess, const Stop& stop);
// The journal's best case, if it still fails. Otherwise the journal starts over, unless it is vouched for.
absl::StatusOr<std::optional<Start>> Resume(const Task& task, const Stop& stop);
// For Journal::Vouch.
absl::StatusOr<std::string> InstallationOf(const Task& task, const Stop& stop);

// Whether a replay found nothing because the program itself is at fault.
bool FailsUncompiled(const Capture& capture, const Replay& replay);
// Why a replay found nothing, with the next step.
std::string ExplainNoReplay(const Task& task, const Replay& replay);
// The message for a program that fails as `eager` when nothing is compiled.
std::string NotTheCompilers(const Failure& eager, const std::string& compiled_type, bool may_rerun);

struct Reduced {
  std::vector<Step> steps;   // From the start to the best.
  std::optional<Rate> rate;  // For a flaky failure.
  bool finished = false;     // The search ran to its end.
  bool minimal = false;      // And it tried to remove each op of the best case.
};

// Makes the case small. If it is stopped, the best case so far is returned.
absl::StatusOr<Reduced> Reduce(const Task& task, const Start& start, const Stop& stop);

// A search that journals each new best case.
Search SearchFrom(const Task& task, const Start& start, const Oracle& oracle, std::vector<Step> steps);
// Runs the best case often enough to rule out flakiness, or else to set how often its repro must try.
absl::Status SteadyForRepro(const Task& task, Search& search, std::optional<Rate>& rate);
std::string RateText(const Rate& rate);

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

// Verifies the repro. Meanwhile it looks for a second bug, and whatever becomes of that costs the proof nothing.
absl::StatusOr<Proof> Prove(const Task& task, const Start& start, Reduced reduced, const Stop& stop);

// Adds what it finds to the session's other failures. `smallest` is the first bug's minimal case, and the trials of
// `oracle` build their kernels.
absl::Status LookForSecondBug(const Task& task, const Start& start, const Case& smallest, const Oracle& oracle,
                              const Stop& stop);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_PHASES_H_
