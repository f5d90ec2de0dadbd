#include "minifier/corpus/replay.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "minifier/pipeline/verification.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

using State = Check::State;

absl::StatusOr<Verification> Replay(Sandbox& sandbox, const Job& job, const ReproRecord& record, const Stop& stop) {
  Job forked = job;
  forked.seconds += record.time_limit;
  forked.sample_seconds = record.time_limit;
  ASSIGN_OR_RETURN(const Outcome outcome, sandbox.Run(forked, stop));
  const std::optional<Failure> found = Classify(outcome);
  if (found && FailsAsRecorded(record.failure, *found)) return Verification{Verification::Result::kVerified};
  return Verify(sandbox, job, record, /*jobs=*/1, stop);
}

}  // namespace

absl::StatusOr<Check> CheckEntry(const Entry& entry, Sandbox& sandbox, Job job, const Stop& stop) {
  Check check = {.name = entry.name()};
  if (!Exists(entry.repro())) return check;
  ASSIGN_OR_RETURN(job.script, ReadFile(entry.repro()));
  const absl::StatusOr<ReproRecord> record = ReadRecord(job.script, entry.repro());
  if (!record.ok()) return Check{entry.name(), State::kChanged, std::string(record.status().message())};
  job.home = entry.folder;
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const Verification verification, Replay(sandbox, job, *record, stop));
  check.seconds = absl::ToDoubleSeconds(absl::Now() - start);
  if (verification.verified()) {
    const bool known = std::count(entry.fails_on.begin(), entry.fails_on.end(), sandbox.torch_version()) > 0;
    check.state = known || entry.passes_on.empty() ? State::kStillFails : State::kRegressed;
    if (check.alarming()) check.finding = "it passed on " + entry.passes_on.back();
  } else {
    check.state = verification.result == Verification::Result::kPasses ? State::kFixed : State::kChanged;
    if (check.alarming()) check.finding = verification.finding;
  }
  return check;
}

std::string StateName(State state) {
  constexpr std::array<const char*, 5> kNames = {"still fails", "fixed", "changed", "fails again", "has no repro"};
  return kNames.at(static_cast<size_t>(state));
}

std::string JunitXml(const std::vector<Check>& checks, const std::string& torch) {
  std::string cases;
  int failures = 0;
  int skipped = 0;
  double seconds = 0;
  for (const Check& check : checks) {
    const char* tag = check.alarming() ? "failure" : check.state == State::kFixed ? nullptr : "skipped";
    const std::string message = StateName(check.state) + (check.finding.empty() ? "" : ": " + check.finding);
    absl::StrAppendFormat(&cases,
                          R"(    <testcase classname="corpus" name="%s" time="%.1f">%s</testcase>)"
                          "\n",
                          Escaped(check.name), check.seconds,
                          tag == nullptr ? "" : absl::StrFormat(R"(<%s message="%s"/>)", tag, Escaped(message)));
    failures += static_cast<int>(check.alarming());
    skipped += static_cast<int>(!check.alarming() && tag != nullptr);
    seconds += check.seconds;
  }
  return absl::StrFormat(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="matchstick corpus" tests="%d" failures="%d" errors="0" skipped="%d" time="%.1f">
    <properties><property name="format" value="1"/><property name="torch" value="%s"/></properties>
%s  </testsuite>
</testsuites>
)",
                         checks.size(), failures, skipped, seconds, Escaped(torch), cases);
}

}  // namespace matchstick
