#include "minifier/pipeline/verification.h"

#include <array>

#include "minifier/checks/signature.h"
#include "minifier/search/search.h"
#include "support/status_macros.h"

namespace matchstick {

bool FailsAsRecorded(const Failure& recorded, const Failure& found) {
  // The script's own comparison reports a wrong result, from outside the compiler.
  if (recorded.kind == Failure::Kind::kAccuracy) return found.type == "AssertionError" && found.stage == "unknown";
  return Resembles(recorded, found);
}

absl::StatusOr<Verification> Verify(Sandbox& sandbox, Job job, const ReproRecord& record, int jobs, const Stop& stop,
                                    const UserTest& test) {
  using Result = Verification::Result;
  job.seconds += record.time_limit;
  job.sample_seconds = record.time_limit;
  std::array<Outcome, 2> outcomes;
  TestAnswer answer;
  RETURN_IF_ERROR(RunInOrder(outcomes.size(), jobs, [&](size_t index) -> absl::StatusOr<bool> {
    if (index == 0 && test) {
      ASSIGN_OR_RETURN(answer, test(job));
      return false;
    }
    Job own = job;
    own.mode = index == 0 ? Job::Mode::kCompiled : Job::Mode::kEager;
    ASSIGN_OR_RETURN(outcomes.at(index), sandbox.RunFresh(own, stop));
    return false;
  }));
  for (const Outcome& outcome : outcomes) {
    if (outcome.ending == Outcome::Ending::kLost) return Verification{Result::kFailsOtherwise, "kills its sandbox"};
  }
  if (const std::optional<Failure> eager = Classify(outcomes[1])) {
    const char* how = LacksGpu(*eager) ? "needs a GPU that this machine lacks: " : "fails uncompiled too: ";
    return Verification{Result::kFailsUncompiled, how + Describe(*eager)};
  }
  if (test && !answer.accepts) return Verification{Result::kPasses, "is rejected by your test: " + answer.why_not};
  if (test) return Verification{Result::kVerified, "is accepted by your test, and passes uncompiled"};
  const std::optional<Failure> found = Classify(outcomes[0]);
  if (!found) return Verification{Result::kPasses, "passes"};
  if (!FailsAsRecorded(record.failure, *found)) {
    return Verification{Result::kFailsOtherwise, "fails in another way: " + Describe(*found)};
  }
  return Verification{Result::kVerified, "fails as recorded, and passes uncompiled", outcomes[0]};
}

}  // namespace matchstick
