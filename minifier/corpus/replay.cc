#include "minifier/corpus/replay.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "minifier/pipeline/verification.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

using State = EntryStatus::State;

absl::StatusOr<Verification> Rerun(Runner& runner, const Job& job, const ReproRecord& record, const Stop& stop) {
  Job forked = job;
  forked.time_limit = record.time_limit;
  ASSIGN_OR_RETURN(const Outcome outcome, runner.Run(forked, stop));
  const std::optional<Failure> found = Classify(outcome);
  if (found && FailsAsRecorded(record.failure, *found)) return Verification{Verdict::kSame};
  if (found && LacksGpu(*found)) return Verification{.verdict = Verdict::kInvalid, .lacks_gpu = true};
  return Verify(runner, job, record, /*jobs=*/1, stop);
}

}  // namespace

absl::StatusOr<EntryStatus> CheckEntry(const Entry& entry, Runner& runner, Job job, const Stop& stop, bool simulated) {
  EntryStatus check = {.name = entry.name()};
  if (!Exists(entry.repro())) return check;
  ASSIGN_OR_RETURN(job.script, ReadFile(entry.repro()));
  const absl::StatusOr<ReproRecord> record = ReadRecord(job.script, entry.repro());
  if (!record.ok()) return EntryStatus{entry.name(), State::kChanged, std::string(record.status().message())};
  const bool runs_kernels = !record->failure.compiling && absl::StrContains(job.script, "cuda");
  if (simulated && runs_kernels) return EntryStatus{entry.name(), State::kNeedsGpu};
  job.home = entry.folder;
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const Verification verification, Rerun(runner, job, *record, stop));
  check.seconds = absl::ToDoubleSeconds(absl::Now() - start);
  if (verification.lacks_gpu) {
    check.state = State::kNeedsGpu;
  } else if (verification.verified()) {
    const bool known = std::count(entry.fails_on.begin(), entry.fails_on.end(), runner.torch_version()) > 0;
    check.state = known || entry.passes_on.empty() ? State::kStillFails : State::kRegressed;
    if (check.alarming()) check.finding = "it passed on " + entry.passes_on.back();
  } else {
    check.state = verification.verdict == Verdict::kPasses ? State::kFixed : State::kChanged;
    if (check.alarming()) check.finding = verification.finding();
  }
  return check;
}

std::string StateName(State state) {
  constexpr std::array<const char*, 6> kNames = {"still fails", "fixed",        "changed",
                                                 "fails again", "has no repro", "needs a GPU"};
  return kNames.at(static_cast<size_t>(state));
}

}  // namespace matchstick
