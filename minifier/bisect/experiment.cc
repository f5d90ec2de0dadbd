#include "minifier/bisect/experiment.h"

#include "minifier/search/search.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

Trial Judge(const Job& job, const Outcome& outcome, const std::optional<Failure>& reference) {
  if (outcome.ending == Outcome::Ending::kLost) return {.caveats = {outcome.output}};
  Trial trial = {.verdict = Verdict::kPasses,
                 .caveats = outcome.caveats,
                 .reach = outcome.reach,
                 .provisional = outcome.ending == Outcome::Ending::kTimedOut,
                 .seconds = outcome.seconds,
                 .options = outcome.options,
                 .measurements = outcome.measurements};
  // Only the names matter in the many trials without detail.
  Names named;
  for (const GateUse& use : outcome.gates) {
    if (job.switches.detail) trial.gates.push_back(use);
    if (!job.switches.detail && named.insert(use.gate).second) trial.gates.push_back({.gate = use.gate});
  }
  if (const auto failure = Classify(outcome, {}, reference ? reference->divergence.aspect : Aspect::kNone)) {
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

Experiment ExperimentOn(const Job& job, std::optional<Failure> reference, const std::string& installation,
                        Session& session, const Stop& stop) {
  return [=, &session](const Switches& switches) -> absl::StatusOr<Trial> {
    Job own = job;
    own.switches = switches;
    const std::string about = installation + (reference ? Fingerprint(*reference) : "");
    const std::string key = Digest(DumpJson({about, own.script, own.mode, own.time_limit, own.switches, own.reach}));
    if (std::optional<Trial> known = session.journal.Find(key)) return *std::move(known);
    return session.Conduct(key, /*size=*/0, /*alone=*/false, [&]() -> absl::StatusOr<Trial> {
      ASSIGN_OR_RETURN(const Outcome outcome, session.runner.Run(own, stop));
      return Judge(own, outcome, reference);
    });
  };
}

}  // namespace matchstick
