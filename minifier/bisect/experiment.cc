#include "minifier/bisect/experiment.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/checks/signature.h"
#include "minifier/cli/console.h"
#include "minifier/search/search.h"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

std::string Key(const std::string& installation, const Job& job) {
  const Switches& switches = job.switches;
  std::string text = absl::StrCat(installation, "\n", job.script, "\n", static_cast<int>(job.mode), switches.gated,
                                  switches.detail, absl::StrJoin(switches.off, "|"), "\n",
                                  absl::StrJoin(switches.options, "|", absl::PairFormatter("=")), "\n",
                                  switches.prelude, "\n", switches.uncompiled);
  for (const auto& [gate, uses] : switches.narrowed) absl::StrAppend(&text, "\n", gate, "=", absl::StrJoin(uses, "|"));
  return Digest(text);
}

Trial Judge(const Job& job, const Outcome& outcome, const std::optional<Failure>& reference) {
  if (outcome.ending == Outcome::Ending::kLost) return {.caveats = {outcome.output}};
  Trial trial = {.verdict = Verdict::kPasses, .caveats = outcome.caveats, .seconds = outcome.seconds};
  // Only the names matter in the many trials without detail.
  Names named;
  for (const GateUse& use : outcome.gates) {
    if (job.switches.detail) trial.gates.push_back(use);
    if (!job.switches.detail && named.insert(use.gate).second) trial.gates.push_back({.gate = use.gate});
  }
  if (const auto failure = Classify(outcome, reference ? reference->divergence.aspect : Aspect::kNone)) {
    trial.failure = *failure;
    trial.verdict = !reference || Resembles(*reference, *failure) ? Verdict::kSame : Verdict::kOther;
    if (job.mode == Job::Mode::kEager) trial.verdict = Verdict::kInvalid;
  }
  return trial;
}

}  // namespace

absl::StatusOr<std::vector<Trial>> RunAll(const Experiment& experiment, const std::vector<Switches>& all, int jobs) {
  std::vector<Trial> trials(all.size());
  RETURN_IF_ERROR(RunInOrder(all.size(), jobs, [&](size_t index) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(trials[index], experiment(all[index]));
    return false;
  }));
  return trials;
}

Rung RungOf(std::string name, const Trial& trial) {
  switch (trial.verdict) {
    case Verdict::kPasses:
      return {std::move(name), "passes"};
    case Verdict::kSame:
      return {std::move(name), "fails"};
    case Verdict::kInvalid:
      return {std::move(name), "fails uncompiled", Describe(trial.failure)};
    case Verdict::kToolError:
      return {std::move(name), "cannot be run", absl::StrJoin(trial.caveats, " ")};
    default:
      return {std::move(name), "fails in another way", Describe(trial.failure)};
  }
}

Experiment Laboratory::For(Job job, std::optional<Failure> reference) const {
  return [*this, job = std::move(job),
          reference = std::move(reference)](const Switches& switches) -> absl::StatusOr<Trial> {
    Job own = job;
    own.switches = switches;
    const std::string key = Key(installation + (reference ? Fingerprint(*reference) : ""), own);
    if (std::optional<Trial> known = journal.Find(key)) return *std::move(known);
    ASSIGN_OR_RETURN(const Outcome outcome, sandbox.Run(own, stop));
    Trial trial = Judge(own, outcome, reference);
    RETURN_IF_ERROR(journal.AddTrial(key, /*ops=*/0, trial));
    Console().SetTrials(journal.trials());
    return trial;
  };
}

}  // namespace matchstick
