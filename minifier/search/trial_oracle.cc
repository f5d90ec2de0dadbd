#include "minifier/search/trial_oracle.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/case/values.h"
#include "minifier/checks/signature.h"
#include "minifier/cli/console.h"
#include "minifier/emit/emit_script.h"
#include "minifier/search/shape_check.h"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

// A healthy small graph compiles in a second or two, and each further op adds about a fortieth of a second.
constexpr int kProbeSeconds = 8;
constexpr int kProbeOpsASecond = 10;

constexpr double kLeastEagerSeconds = 2;
constexpr double kLeastObservingSeconds = 60;
constexpr double kEagerSlowdown = 20;

Case WithMargins(Case subject) {
  subject.time_limit = std::min(subject.time_limit, kProbeSeconds + CountOps(subject.graph) / kProbeOpsASecond);
  subject.memory_limit += subject.memory_limit / 4;
  return subject;
}

bool Mentions(const Outcome& outcome, const Failure& failure, const std::string& text) {
  return absl::StrContains(Describe(failure), text) || absl::StrContains(outcome.output, text) ||
         std::any_of(outcome.exceptions.begin(), outcome.exceptions.end(), [&](const Exception& exception) {
           return absl::StrContains(absl::StrCat(exception.type, ": ", exception.message), text);
         });
}

}  // namespace

bool TrialOracle::StopsAtBuild(const Case& probe) const {
  return rules_.stop_at_build && probe.attempts == 1 && !probe.warm;
}

Job TrialOracle::JobFor(const Case& probe, std::string script, Job::Mode mode) const {
  double seconds = rules_.seconds * probe.attempts + probe.time_limit;
  // An edit to a loop often makes it endless, and no edit makes eager much slower.
  if (const double known = slowest_eager_;
      known > 0 && rules_.strict && (mode == Job::Mode::kEager || mode == Job::Mode::kObserve)) {
    seconds = std::min(seconds, (mode == Job::Mode::kEager ? kLeastEagerSeconds : kLeastObservingSeconds) +
                                    kEagerSlowdown * known * probe.attempts);
  }
  return {.script = std::move(script),
          .mode = mode,
          .seconds = seconds,
          .memory_bytes = rules_.memory_bytes,
          .home = rules_.home,
          .sample_seconds = probe.time_limit,
          .stop_at_build = mode == Job::Mode::kCompiled && StopsAtBuild(probe)};
}

bool TrialOracle::Matches(const Failure& failure) const {
  if (!rules_.reference || rules_.test) return true;
  return rules_.strict ? SameFailure(*rules_.reference, failure) : Resembles(*rules_.reference, failure);
}

absl::StatusOr<Trial> TrialOracle::Run(const Case& probe, const std::string& script,
                                       const std::function<bool()>& unwanted) {
  ASSIGN_OR_RETURN(const Outcome eager, run_(JobFor(probe, script, Job::Mode::kEager)));
  if (eager.ending == Outcome::Ending::kLost) return Trial{.caveats = {eager.output}};
  if (const std::optional<Failure> failure = Classify(eager)) {
    return Trial{.verdict = Verdict::kInvalid, .failure = *failure, .seconds = eager.seconds};
  }
  slowest_eager_ = std::max<double>(slowest_eager_, eager.seconds);
  if (rules_.test) {
    const absl::Time start = absl::Now();
    ASSIGN_OR_RETURN(const TestAnswer answer, rules_.test(JobFor(probe, script, Job::Mode::kCompiled)));
    if (!answer.accepts) return Trial{.verdict = Verdict::kPasses, .caveats = {answer.why_not}};
    return Trial{.verdict = Verdict::kSame,
                 .failure = {.type = kAcceptedByTest, .message = "your own test accepts it"},
                 .seconds = absl::ToDoubleSeconds(absl::Now() - start)};
  }
  const Job::Mode mode = probe.aspect == Aspect::kNone ? Job::Mode::kCompiled : Job::Mode::kCompared;
  Job job = JobFor(probe, script, mode);
  job.unwanted = unwanted;
  ASSIGN_OR_RETURN(const Outcome compiled, run_(job));
  if (compiled.ending == Outcome::Ending::kLost) return Trial{.caveats = {compiled.output}};

  Trial trial = {.verdict = Verdict::kPasses,
                 .caveats = compiled.caveats,
                 .eager_peak_bytes = eager.peak_bytes,
                 .before_build = compiled.before_build,
                 .seconds = eager.seconds + compiled.seconds};
  if (const std::optional<Failure> failure = Classify(compiled, probe.aspect)) {
    if (!Mentions(compiled, *failure, rules_.check_text)) {
      return Trial{.verdict = Verdict::kPasses, .caveats = {"it fails without that text: " + Describe(*failure)}};
    }
    trial.failure = *failure;
    trial.verdict =
        failure->kind == Failure::Kind::kHang && probe.time_limit == 0 ? Verdict::kTimedOut : Verdict::kOther;
  }
  for (const Divergence& divergence : compiled.divergences) {
    if (divergence.aspect == Aspect::kOutputs) trial.wrong.push_back(divergence.index);
  }
  return trial;
}

absl::StatusOr<Trial> TrialOracle::Judge(const Case& candidate, bool remember, const std::function<bool()>& unwanted) {
  if (const std::optional<std::string> fault = rules_.strict ? FindShapeFault(candidate) : std::nullopt) {
    return Trial{.verdict = Verdict::kInvalid, .failure = {.type = "RuntimeError", .message = *fault}};
  }
  const Case probe = rules_.margins ? WithMargins(candidate) : candidate;
  const std::string script = EmitScript(probe).text;
  // A verdict holds only under the rules that gave it, and the user's test may have been edited since the last run.
  const std::string key = Digest(absl::StrCat(script, rules_.check_text, StopsAtBuild(probe) ? "\n" : "",
                                              rules_.test ? absl::FormatTime(started_) : ""));
  const std::optional<Trial> known = remember ? journal_.Find(key) : std::nullopt;
  ASSIGN_OR_RETURN(Trial trial, known ? *known : Run(probe, script, unwanted));
  if (trial.verdict == Verdict::kSame || trial.verdict == Verdict::kOther) {
    trial.verdict = Matches(trial.failure) ? Verdict::kSame : Verdict::kOther;
  }
  const int ops = SizeOf(candidate);
  if (!known) {
    RETURN_IF_ERROR(journal_.AddTrial(key, ops, trial));
    Console().SetTrials(journal_.trials());
  }
  // A weaker form of the reference is not another bug, and nor is running out of a trial's own allowance.
  if (trial.verdict == Verdict::kOther && rules_.reference && !Resembles(*rules_.reference, trial.failure) &&
      trial.failure.kind != Failure::Kind::kOom && trial.failure.kind != Failure::Kind::kHang) {
    const std::lock_guard lock(mutex_);
    const auto [entry, added] = others_.try_emplace(Fingerprint(trial.failure));
    if (added || ops < SizeOf(entry->second.subject)) {
      entry->second = {candidate, trial.failure};
      ForgetObservations(entry->second.subject);
    }
  }
  return trial;
}

absl::Status TrialOracle::Observe(Case& subject) {
  ForgetObservations(subject);
  const Script script = EmitObserver(subject);
  Job job = JobFor(subject, script.text, Job::Mode::kObserve);
  std::vector<Definition*> parsed;
  for (Definition& definition : subject.definitions) {
    if (!subject.source_level || std::count(script.definitions.begin(), script.definitions.end(), definition) == 0)
      continue;
    parsed.push_back(&definition);
    job.sources.push_back(definition.text);
  }
  ASSIGN_OR_RETURN(Outcome outcome, run_(job));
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
