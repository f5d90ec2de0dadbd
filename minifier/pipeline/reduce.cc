// The second phase: makes the case small, and measures whether it is flaky.
#include "minifier/case/devices.h"
#include "minifier/emit/summary.h"
#include "minifier/pipeline/phases.h"
#include "minifier/search/divergence.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kRunsToRuleOutFlakiness = 12;
constexpr double kOddsOfATrial = 20;
constexpr double kOddsOfARepro = 10'000;
constexpr int kFewestOpsToWatch = 40;

// Sets the best case's number of attempts from how often it fails.
absl::Status Steady(const Task& task, Search& search, int runs, double odds, std::optional<Rate>& rate) {
  Case steady = search.best().subject;
  const TrialPolicy policy = PolicyFor(steady, search.best().trial.failure);
  if (runs == 0 || IsWholeScript(steady) || policy.costly() || policy.measures) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Rate measured, MeasureRate(search.oracle(), steady, runs, task.session.jobs));
  if (!measured.flaky() && !rate && steady.attempts == 1) return absl::OkStatus();
  steady.attempts = AttemptsFor(measured, odds);
  rate = measured.flaky() ? std::optional(measured) : std::nullopt;
  if (rate) task.session.observer.Say(RateText(*rate));
  return search.Amend(steady);
}

// A check speaks only for PyTorch's own work on a CPU, with its default options.
int RunsToSuspectFlakiness(const Step& step) {
  const Case& subject = step.subject;
  if (IsWholeScript(subject)) return 0;  // Its trials confirm themselves.
  const bool plain =
      subject.options.empty() && subject.attempts == 1 && GpusOf(subject).empty() && !HasUsersCode(subject);
  return std::max(PolicyFor(subject, step.trial.failure).repeats, plain ? 0 : TrialPolicy().repeats);
}

absl::Status Guess(const Task& task, Search& search) {
  const auto large = [&] { return task.guesses() && CountOps(search.best().subject.graph) >= kFewestOpsToWatch; };
  if (large() && task.capture.failure)
    RETURN_IF_ERROR(search.Apply(Guesses(search.best().subject, *task.capture.failure)).status());
  if (!large()) return absl::OkStatus();
  Case observed = search.best().subject;
  RETURN_IF_ERROR(search.oracle().Observe(observed));
  ASSIGN_OR_RETURN(const std::optional<Origin> origin, WatchEveryValue(search.oracle(), observed));
  return origin ? search.Apply(Guesses(observed, Failure(), origin->node)).status() : absl::OkStatus();
}

absl::Status RunSearch(const Task& task, Search& search, std::optional<Rate>& rate) {
  RETURN_IF_ERROR(Guess(task, search));
  // A flaky failure only slows the search down, and is cheaper to measure once the case is small.
  if (search.best().subject.attempts == 1) RETURN_IF_ERROR(search.Reduce(Tier::kOps));
  RETURN_IF_ERROR(Steady(task, search, RunsToSuspectFlakiness(search.best()), kOddsOfATrial, rate));
  RETURN_IF_ERROR(search.Reduce(Tier::kDetails));
  return rate ? SteadyForRepro(task, search, rate) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Reduced> Reduce(const Task& task, const Start& start, const Stop& stop) {
  const TrialOracle oracle(task.session, start.rules, stop);
  Search search = SearchFrom(task, start, oracle, {start.step});
  RETURN_IF_ERROR(search.Amend(start.step.subject));  // The start is the first best case.
  std::optional<Rate> rate;
  const absl::Status searched = task.options.reduce ? RunSearch(task, search, rate) : absl::OkStatus();
  task.session.observer.SetTask("");
  if (!searched.ok() && !absl::IsCancelled(searched)) return searched;
  if (!searched.ok()) task.session.observer.Say(absl::StrCat(searched.message(), "; keeping the best so far"));
  const bool finished = task.options.reduce && searched.ok();
  return Reduced{search.steps(), rate, finished, finished && search.TriesEveryOp()};
}

Search SearchFrom(const Task& task, const Start& start, const Oracle& oracle, std::vector<Step> steps) {
  const auto record = [&session = task.session, &start](const Step& best) {
    session.observer.SetTask(SizeText(best.subject) + " left");
    return session.journal.AddBest({best.subject, start.rules.reference.value_or(Failure()), start.size_before});
  };
  return {oracle, std::move(steps), {task.session.jobs, task.folder().data(), task.options.skipped, record}};
}

absl::Status SteadyForRepro(const Task& task, Search& search, std::optional<Rate>& rate) {
  return Steady(task, search, kRunsToRuleOutFlakiness, kOddsOfARepro, rate);
}

std::string RateText(const Rate& rate) {
  return absl::StrCat("flaky: ", rate.failures, " of ", rate.runs, " single attempts failed");
}

}  // namespace matchstick
