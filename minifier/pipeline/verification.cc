#include "minifier/pipeline/verification.h"

#include <array>

#include "minifier/sandbox/kills.h"
#include "minifier/search/search.h"
#include "support/signals.h"
#include "support/status_macros.h"

namespace matchstick {

absl::StatusOr<Verification> Verify(Runner& runner, Job job, const ReproRecord& record, int jobs, const Stop& stop,
                                    const UserTest& test) {
  job.time_limit = record.time_limit;
  job.confined |= record.confined;
  std::array<Outcome, 2> outcomes;
  TestAnswer answer;
  if (PolicyFor(Case(), record.failure).timed) jobs = 1;
  RETURN_IF_ERROR(RunInOrder(outcomes.size(), jobs, [&](size_t index) -> absl::StatusOr<bool> {
    if (index == 0 && test) {
      ASSIGN_OR_RETURN(answer, test(job, stop));
      return false;
    }
    Job own = job;
    own.mode = index == 0 ? Job::Mode::kCompiled : Job::Mode::kEager;
    ASSIGN_OR_RETURN(outcomes.at(index), runner.RunFresh(own, stop));
    return false;
  }));
  for (const Outcome& outcome : outcomes) {
    if (outcome.ending == Outcome::Ending::kLost) return Verification{Verdict::kToolError, "loses its sandbox"};
    if (WasKilledFromOutside(outcome) && SignalName(outcome.code) != record.failure.type)
      return Verification{Verdict::kToolError, "is killed, and not for want of memory", SignalName(outcome.code)};
  }
  if (const std::optional<Failure> eager = Classify(outcomes[1])) {
    const char* how = LacksGpu(*eager) ? "needs a GPU that this machine lacks" : "fails uncompiled too";
    return Verification{Verdict::kInvalid, how, Describe(*eager), {}, LacksGpu(*eager)};
  }
  if (test && !answer.accepts) return Verification{Verdict::kPasses, "is rejected by your test", answer.why_not};
  if (test) return Verification{Verdict::kSame, "is accepted by your test, and passes uncompiled"};
  const std::optional<Failure> found = Classify(outcomes[0], outcomes[1]);
  if (!found) return Verification{Verdict::kPasses, "passes"};
  if (!FailsAsRecorded(record.failure, *found)) {
    return Verification{Verdict::kOther, "fails in another way", Describe(*found)};
  }
  return Verification{Verdict::kSame, "fails as recorded, and passes uncompiled", "", outcomes[0]};
}

}  // namespace matchstick
