// A whole bisection of one script: the ladder of stages, the culprits inside the stage, and a workaround.
#ifndef MATCHSTICK_MINIFIER_BISECT_BISECTION_H_
#define MATCHSTICK_MINIFIER_BISECT_BISECTION_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/bisect/experiment.h"
#include "minifier/checks/repro.h"
#include "minifier/pipeline/result.h"

namespace matchstick {

struct Suspect {
  Job job;                            // The script, its limits and its home.
  std::optional<ReproRecord> record;  // Without one, the script is taken to fail as it is first seen to.
  std::optional<Case> whole;          // The case before it was reduced.
  std::optional<Case> reduced;        // And after.
  std::vector<SourceLine> lines;      // Of the program, behind the script's ops.
};

struct Bisection {
  enum class Ending { kNamed, kUnnamed, kNoFailure };

  Ending ending = Ending::kUnnamed;
  Findings findings;
  std::optional<Failure> failure;
  std::vector<std::string> caveats;
};

// If it is stopped, what has been found so far is returned.
absl::StatusOr<Bisection> Bisect(const Suspect& suspect, Session& session, const Stop& stop);

// A run's repro, with the replay variant that it was reduced from. The caller adds its record, limits and home.
Suspect SuspectOf(const Result& result, const Capture& capture, const std::optional<Journal::Best>& best);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_BISECT_BISECTION_H_
