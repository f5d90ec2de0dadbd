#include "minifier/search/trial_oracle.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "minifier/case/loops.h"
#include "minifier/case/values.h"
#include "minifier/checks/performance.h"
#include "minifier/search/shape_check.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr double kLeastEagerSeconds = 2;
constexpr double kLeastObservingSeconds = 60;
constexpr double kEagerSlowdown = 20;

bool Mentions(const Outcome& outcome, const Failure& failure, const std::string& text) {
  return absl::StrContains(Describe(failure), text) || absl::StrContains(outcome.output, text) ||
         std::ranges::any_of(outcome.exceptions, [&](const Exception& exception) {
           return absl::StrContains(absl::StrCat(exception.type, ": ", exception.message), text);
         });
}

// A trial ends with its main thread. A script that is run by hand waits for the others.
bool LeavesThreads(const Measurements& measurements) { return NumberIn(measurements, "threads_left") > 0; }

std::string PolicyText(const TrialPolicy& policy) {
  // All of them. Those that are left out follow from the script.
  const auto& [seconds, bytes, repeats, confirmations, compares, alone, stops_early, measures, timed, dry, coarse] =
      policy;
  return absl::StrCat(seconds, " ", bytes, " ", repeats, " ", confirmations, " ", compares, alone, stops_early,
                      dry ? "dry" : "");
}

std::optional<std::string> FindFault(const Case& candidate) {
  if (IsRolled(candidate) && !candidate.loop.carried.empty() && LiveCarries(candidate).empty())
    return "no round of its loop depends on the one before";
  return FindShapeFault(candidate);
}

}  // namespace

Job TrialOracle::JobFor(const Case& probe, std::string script) const {
  return {.script = std::move(script),
          .seconds = rules_.seconds * probe.attempts,
          .memory_bytes = rules_.memory_bytes,
          .home = rules_.home,
          .aspect = probe.aspect,
          .whole_calls = probe.source_level,
          .confined = NeedsConfining(probe)};
}

// An edit to a loop often makes it endless, and no edit makes eager much slower.
Job TrialOracle::Uncompiled(Job job, Job::Mode mode, int attempts) const {
  job.mode = mode;
  if (const double known = session_.slowest_eager; known > 0 && rules_.least == Match::kSame) {
    const double least = mode == Job::Mode::kEager ? kLeastEagerSeconds : kLeastObservingSeconds;
    job.seconds = std::min(job.seconds, least + kEagerSlowdown * known * attempts);
  }
  return job;
}

Trial TrialOracle::Matched(Trial trial) const {
  if (trial.verdict != Verdict::kSame && trial.verdict != Verdict::kOther) return trial;
  const bool same = !rules_.reference || rules_.test || MatchOf(*rules_.reference, trial.failure) >= rules_.least;
  trial.verdict = same ? Verdict::kSame : Verdict::kOther;
  return trial;
}

// The outcome has the other PyTorch's measurements too, and the case's limits.
absl::StatusOr<Outcome> TrialOracle::RunBesideBaseline(Case probe, Job job) const {
  if (session_.baseline == nullptr || !rules_.reference || rules_.reference->check->calibrate == nullptr) {
    return absl::FailedPreconditionError(
        "this case is timed against another PyTorch. Name it again, with --python or --torch.");
  }
  ASSIGN_OR_RETURN(const Outcome baseline, session_.baseline->Run(job, stop_));
  if (rules_.reference->check->figures(baseline.measurements).empty())
    return Outcome{.caveats = {"it does not run on the other PyTorch"}};
  rules_.reference->check->calibrate(baseline, probe);
  job.script = ScriptOf(probe);
  ASSIGN_OR_RETURN(Outcome outcome, session_.runner.Run(job, stop_));
  for (const auto& [name, value] : baseline.measurements) outcome.measurements["baseline_" + name] = value;
  for (const auto& [name, value] : probe.limits) outcome.measurements[name] = {value};
  return outcome;
}

absl::StatusOr<Trial> TrialOracle::Run(const Case& probe, const TrialPolicy& policy, Job job) const {
  using Ending = Outcome::Ending;
  const std::function<bool()> unwanted = std::exchange(job.unwanted, {});
  job.time_limit = probe.time_limit;
  ASSIGN_OR_RETURN(const Outcome eager, session_.runner.Run(Uncompiled(job, Job::Mode::kEager, probe.attempts), stop_));
  if (eager.ending == Ending::kLost) return Trial{.caveats = {eager.output}};
  if (const std::optional<Failure> failure = Classify(eager)) {
    return Trial{.verdict = eager.ending == Ending::kTimedOut ? Verdict::kTimedOut : Verdict::kInvalid,
                 .failure = *failure,
                 .provisional = Exhausts(*failure),
                 .seconds = eager.seconds};
  }
  session_.slowest_eager = std::max<double>(session_.slowest_eager, eager.seconds);
  if (rules_.test) {
    const absl::Time start = absl::Now();
    ASSIGN_OR_RETURN(const TestAnswer answer, rules_.test(job, stop_));
    if (!answer.accepts) return Trial{.verdict = Verdict::kPasses, .caveats = {answer.why_not}};
    return Trial{.verdict = Verdict::kSame,
                 .failure = {.type = kAcceptedByTest, .message = "your own test accepts it"},
                 .seconds = absl::ToDoubleSeconds(absl::Now() - start)};
  }
  job.mode = policy.compares ? Job::Mode::kCompared : Job::Mode::kCompiled;
  if (policy.stops_early && !policy.compares) job.reach = rules_.reach;
  job.dry = policy.dry;
  job.unwanted = unwanted;
  ASSIGN_OR_RETURN(const Outcome compiled,
                   NeedsBaseline(probe) ? RunBesideBaseline(probe, job) : session_.runner.Run(job, stop_));
  if (compiled.ending == Ending::kLost) return Trial{.caveats = {compiled.output}};

  Trial trial = {.verdict = Verdict::kPasses,
                 .caveats = compiled.caveats,
                 .reach = compiled.reach,
                 .seconds = eager.seconds + compiled.seconds};
  if (const std::optional<Failure> failure = Classify(compiled, eager, probe.aspect)) {
    if (!Mentions(compiled, *failure, rules_.check_text)) {
      return Trial{.verdict = Verdict::kPasses, .caveats = {"it fails without that text: " + Describe(*failure)}};
    }
    if (rules_.least == Match::kSame && rules_.reference && !LeavesThreads(rules_.reference->measurements) &&
        (LeavesThreads(eager.measurements) || LeavesThreads(compiled.measurements))) {
      return Trial{.verdict = Verdict::kInvalid,
                   .failure = {.type = "RuntimeError", .message = "it leaves a thread running, and so never exits"},
                   .seconds = trial.seconds};
    }
    trial.failure = *failure;
    trial.verdict = compiled.ending == Ending::kTimedOut && !policy.waits() ? Verdict::kTimedOut : Verdict::kOther;
    trial.provisional = compiled.ending == Ending::kTimedOut || (Exhausts(*failure) && !policy.costly());
  }
  for (const Divergence& divergence : compiled.divergences) {
    if (divergence.aspect == Aspect::kOutputs && divergence.expression.empty()) trial.wrong.push_back(divergence.index);
  }
  return Matched(std::move(trial));
}

absl::StatusOr<Trial> TrialOracle::Judge(const Case& candidate, bool remember,
                                         const std::function<bool()>& unwanted) const {
  if (const auto fault = rules_.least == Match::kSame ? FindFault(candidate) : std::nullopt) {
    return Trial{.verdict = Verdict::kInvalid, .failure = {.type = "RuntimeError", .message = *fault}};
  }
  TrialPolicy policy = PolicyFor(candidate, rules_.reference);
  policy.stops_early &= rules_.reach < Reach::kAll;
  policy.dry &= rules_.margins;
  Case probe = candidate;
  if (rules_.margins) {
    probe.time_limit = policy.seconds;
    probe.memory_limit = policy.bytes;
  }
  Job job = JobFor(probe, ScriptOf(probe));
  job.unwanted = unwanted;
  if (policy.timed) job.timing_lock = session_.timing_lock;
  // The user's test may have been edited since the last command.
  const std::string key =
      Digest(absl::StrCat(job.script, PolicyText(policy), policy.stops_early ? DumpJson(rules_.reach) : "", "\n",
                          rules_.check_text, "\n", rules_.test ? absl::FormatTime(session_.started) : ""));
  const std::optional<Trial> known = remember ? session_.journal.Find(key) : std::nullopt;
  const auto run = [&] {
    absl::StatusOr<Trial> trial = Run(probe, policy, job);
    for (int i = 0; i < policy.confirmations && trial.ok() && trial->verdict == Verdict::kSame; ++i)
      trial = Run(probe, policy, job);
    return trial;
  };
  ASSIGN_OR_RETURN(Trial trial, known ? Matched(*known) : session_.Conduct(key, SizeOf(candidate), policy.alone, run));
  // A weaker form of the reference is not another bug, and nor is running out of a trial's own allowance,
  // or what comes of results that were never computed.
  if (trial.verdict == Verdict::kOther && rules_.reference && !policy.dry &&
      !Resembles(*rules_.reference, trial.failure) && !Exhausts(trial.failure) && !IsWholeScript(candidate) &&
      !trial.failure.check->performance) {
    session_.AddOther(Fingerprint(trial.failure), candidate, trial.failure);
  }
  return trial;
}

absl::Status TrialOracle::Observe(Case& subject) const {
  ForgetObservations(subject);
  const Script script = EmitObserver(subject);
  Job job = Uncompiled(JobFor(subject, script.text), Job::Mode::kObserve, subject.attempts);
  if (PolicyFor(subject, rules_.reference).timed) job.timing_lock = session_.timing_lock;
  std::vector<Definition*> parsed;
  for (Definition& definition : subject.definitions) {
    if (!subject.source_level || std::ranges::count(script.definitions, definition) == 0) continue;
    parsed.push_back(&definition);
    job.sources.push_back(definition.text);
  }
  ASSIGN_OR_RETURN(Outcome outcome, session_.runner.Run(job, stop_));
  for (size_t i = 0; i < std::min(outcome.syntax.size(), parsed.size()); ++i) {
    parsed[i]->text = std::move(outcome.syntax[i].text);
    parsed[i]->syntax = std::move(outcome.syntax[i].nodes);
  }
  // If the run failed, the nodes that it did not reach stay without values, and so are not cut.
  for (size_t i = 0; i < std::min(outcome.values.size(), subject.calls.size()); ++i) {
    subject.calls[i].values.merge(outcome.values[i]);
  }
  subject.storages.merge(outcome.storages);
  SeedSampledStorages(subject, rules_.home / "data");
  subject.observed = true;
  return absl::OkStatus();
}

}  // namespace matchstick
