// The first phase: finds a case that fails as the program did, and fixes the rules that the search keeps to.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_REPRODUCE_H_
#define MATCHSTICK_MINIFIER_PIPELINE_REPRODUCE_H_

#include <optional>
#include <string>

#include "minifier/pipeline/task.h"

namespace matchstick {

struct Start {
  Step step;
  Rules rules;
  int size_before = 0;
  std::optional<Case> whole;  // The variant before any reduction, unless the run was resumed.
};

struct Replay {
  std::optional<Start> start;
  Trial first;  // What the first variant did, to explain why there is no start.
};

// Tries each replay variant in turn, and with `guess` small parts of the likeliest first. If none fails, the failure
// may be flaky, and the first is tried in a loop.
absl::StatusOr<Replay> Reproduce(const Task& task, bool guess, const Stop& stop);
// The journal's best case, if it still fails. Otherwise the journal starts over.
absl::StatusOr<std::optional<Start>> Resume(const Task& task, const Stop& stop);

// Whether a replay found nothing because the program itself is at fault.
bool FailsUncompiled(const Capture& capture, const Replay& replay);
// Why a replay found nothing, with the next step.
std::string ExplainNoReplay(const Task& task, const Replay& replay);
// The message for a program that fails as `eager` when nothing is compiled.
std::string NotTheCompilers(const Failure& eager);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_REPRODUCE_H_
