#include "minifier/capture/conclude.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "minifier/capture/costs.h"
#include "minifier/capture/events.h"
#include "minifier/capture/variants.h"
#include "minifier/case/values.h"
#include "minifier/case/world.h"
#include "minifier/checks/check.h"
#include "minifier/checks/growth.h"
#include "minifier/emit/python_text.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

using Phase = ProcessState::Phase;
using Ending = Outcome::Ending;

// Whoever stops a program after this long in one compile or call probably did so because it hung.
constexpr double kSuspiciousSeconds = 30;
constexpr double kLongestPresumedLimit = 600;

// For a process that died in the compiler or in compiled code. Its own last report has the stack, if it got to make
// one.
FailureEvent Interrupted(const Events& events, Ending ending, int code) {
  const auto ends_so = [&](const FailureEvent& failure) { return failure.outcome.ending == ending; };
  const auto reported = std::find_if(events.failures.rbegin(), events.failures.rend(), ends_so);
  if (reported != events.failures.rend() && reported->time >= events.state.since) return *reported;
  FailureEvent failure = {.call = events.state.call, .outcome = {ending, code}, .time = MonotonicSeconds()};
  const auto call = events.calls.find(failure.call);
  if (events.state.phase == Phase::kBackward && call != events.calls.end() &&
      events.backwards.contains(call->second.graph)) {
    failure.differentiated = events.backwards.at(call->second.graph).differentiated;
  }
  return failure;
}

std::optional<FailureEvent> FatalFailure(const Events& events, int timeout) {
  const ProcessState& state = events.state;
  const bool signalled = state.ending == ProcessState::Ending::kSignal;
  if (state.phase != Phase::kIdle) {
    if (timeout > 0) return Interrupted(events, Ending::kTimedOut, 0);
    if (state.ending == ProcessState::Ending::kNone) return Interrupted(events, Ending::kSignal, SIGKILL);
    if (signalled && state.code != SIGTERM) return Interrupted(events, Ending::kSignal, static_cast<int>(state.code));
    if (signalled && state.ended - state.since > kSuspiciousSeconds) {
      FailureEvent failure = Interrupted(events, Ending::kTimedOut, 0);
      failure.outcome.seconds = state.ended - state.since;
      return failure;
    }
    if (!signalled && state.code != 0) return Interrupted(events, Ending::kExited, static_cast<int>(state.code));
  }
  if (state.ending == ProcessState::Ending::kExit && state.code == 0) return std::nullopt;
  // With no uncaught exception, the program may have caught the failure and then given up, as a test runner does.
  const int index = events.fatal.value_or(static_cast<int>(events.failures.size()) - 1);
  if (index < 0 && events.outside && IsLateGpuFault(Classify(events.outside->outcome).value_or(Failure())))
    return events.outside;
  if (index < 0 || index >= std::ssize(events.failures)) return std::nullopt;
  const FailureEvent& failure = events.failures[index];
  if (failure.outcome.ending == Ending::kTimedOut && failure.outcome.seconds < kSuspiciousSeconds) return std::nullopt;
  return failure;
}

std::optional<FailureEvent> ChooseFailure(const Events& events, int timeout) {
  std::optional<FailureEvent> minor;
  for (const FailureEvent& failure : events.failures) {
    if (failure.minor) minor = failure;
    if (!failure.outcome.divergences.empty() && !failure.minor) return failure;
  }
  const std::optional<FailureEvent> fatal = FatalFailure(events, timeout);
  return fatal ? fatal : minor;
}

// A failure that is the program's own is none of these.
std::vector<std::string> CaughtFailures(const Events& events) {
  constexpr size_t kMost = 3;
  std::set<std::string> caught;
  for (const FailureEvent& event : events.failures) {
    const std::optional<Failure> failure = event.eager ? std::nullopt : Classify(event.outcome);
    if (!failure || event.outcome.ending != Ending::kRaised || caught.size() == kMost) continue;
    caught.insert(absl::StrCat("The program caught this, and went on: ", Describe(*failure),
                               ". To minify it, let it end the program."));
  }
  return {caught.begin(), caught.end()};
}

Capture MakeCapture(const Events& events, const FailureEvent& event, const Path& data, int timeout,
                    const std::vector<Case>& others = {}) {
  Capture capture = {.failure = Classify(event.outcome),
                     .variants = Variants(events, event, others),
                     .caveats = event.outcome.caveats,
                     .torch = events.torch};
  if (const auto call = events.calls.find(event.call); call != events.calls.end()) {
    const auto graph = events.graphs.find(call->second.graph);
    if (graph != events.graphs.end() && !graph->second.unsupported.empty()) {
      capture.caveats.push_back("Dynamo's graph could not be recorded: " + graph->second.unsupported);
    } else if (graph != events.graphs.end() && !VerifyGraph(graph->second.subject.graph).ok()) {
      capture.caveats.push_back(absl::StrCat("This PyTorch's graph has a form that Matchstick does not know (",
                                             VerifyGraph(graph->second.subject.graph).message(),
                                             "). Install a newer Matchstick."));
    }
  }
  capture.cache_hits = event.cache_hits;
  for (Case& variant : capture.variants) SeedSampledStorages(variant, data);
  if (!capture.failure) return capture;

  Failure& failure = *capture.failure;
  if (events.rank.size > 1) failure.ranks = RanksText({events.rank.rank}, events.rank.size);
  if (failure.frames.empty() && event.outcome.stacks.empty() && event.outcome.exceptions.empty()) {
    failure.compiling = events.state.phase == Phase::kTracing || events.state.phase == Phase::kCompiling;
    if (failure.compiling) failure.stage = events.state.phase == Phase::kTracing ? Stage::kDynamo : Stage::kUnknown;
  }
  // A wrong result that belongs to no graph was made by the tracer.
  if (failure.diverges() && event.call == 0) failure.stage = Stage::kDynamo;
  const int waited = static_cast<int>(std::min(event.outcome.seconds, kLongestPresumedLimit));
  if (event.outcome.ending == Ending::kTimedOut && failure.compiling) {
    failure.measurements[kWaited] = {timeout > 0 ? timeout : event.outcome.seconds};
    AddLoopVariants(failure, capture.variants);
  }
  for (Case& variant : capture.variants) {
    Arm({.seconds = timeout > 0 ? timeout : waited, .bytes = events.memory_limit}, failure, variant);
    Tidy(variant);
  }
  return capture;
}

std::vector<Capture> CaptureEveryGraph(const Events& events, const Path& data) {
  std::vector<Capture> captures;
  std::set<int> seen;
  for (const auto& [id, call] : events.calls) {
    const auto graph = events.graphs.find(call.graph);
    if (graph == events.graphs.end() || graph->second.lowers != 0 || graph->second.parent != 0 ||
        !seen.insert(call.graph).second)
      continue;
    FailureEvent whole = events.backwards.contains(call.graph) ? events.backwards.at(call.graph) : FailureEvent();
    whole.call = id;
    captures.push_back(MakeCapture(events, whole, data, 0));
  }
  return captures;
}

absl::StatusOr<std::vector<Path>> SaveEveryGraph(const Events& events, const RunFolder& folder) {
  std::vector<Path> launchers;
  for (const Capture& capture : CaptureEveryGraph(events, folder.data())) {
    const RunFolder own = {folder.path / absl::StrCat("graph_", launchers.size() + 1)};
    RETURN_IF_ERROR(SaveCapture(capture, own, folder.data()));
    launchers.push_back(own.launcher());
  }
  return launchers;
}

std::optional<Capture> HealthyCapture(const Events& events, const Path& data) {
  Capture all = {.torch = events.torch};
  for (Capture& one : CaptureEveryGraph(events, data)) {
    if (!one.variants.empty()) all.variants.push_back(std::move(one.variants[0]));
  }
  return all.variants.empty() ? std::nullopt : std::optional(std::move(all));
}

// Saves all findings but the worst in folders of their own, and returns that one's capture.
absl::StatusOr<std::optional<Capture>> SaveCosts(const Events& events, const CostRules& rules, const RunFolder& folder,
                                                 Profile& profile) {
  std::vector<Capture> captures;
  for (CostlyCase& found : FindCosts(events, rules.thresholds, rules.regression)) {
    if (!captures.empty())
      found.finding.folder = RunFolder().others() / absl::StrCat(found.failure.check->name, "_", captures.size() + 1);
    profile.findings.push_back(found.finding);
    for (Case& variant : found.variants) {
      SeedSampledStorages(variant, folder.data());
      Arm({}, found.failure, variant);
      Tidy(variant);
    }
    if (events.rank.size > 1) found.failure.ranks = RanksText({events.rank.rank}, events.rank.size);
    captures.push_back({.failure = found.failure, .variants = std::move(found.variants), .torch = events.torch});
  }
  for (size_t i = 1; i < captures.size(); ++i)
    RETURN_IF_ERROR(SaveCapture(captures[i], {folder.path / profile.findings[i].folder}, folder.data()));
  if (captures.empty()) return std::nullopt;
  captures[0].profile = profile;
  return std::move(captures[0]);
}

}  // namespace

absl::StatusOr<Conclusion> Conclude(const RunFolder& folder, int timeout, bool healthy_too,
                                    const std::vector<Case>& others, const CostRules& costs) {
  ASSIGN_OR_RETURN(const Events events, ReadEvents(folder));
  Conclusion conclusion = {.rank = events.rank,
                           .level = events.level,
                           .graphs = static_cast<int>(events.graphs.size()),
                           .coverage = events.coverage};
  if (events.level == 3) {
    ASSIGN_OR_RETURN(conclusion.graph_launchers, SaveEveryGraph(events, folder));
  }
  const std::optional<FailureEvent> failure = ChooseFailure(events, timeout);
  if (failure && failure->eager) {
    conclusion.eager_failure = Classify(*failure->eager);
    conclusion.compiled_type = Classify(failure->outcome).value_or(Failure()).type;
  }
  std::optional<Capture> capture;
  if (failure && !conclusion.eager_failure) capture = MakeCapture(events, *failure, folder.data(), timeout, others);
  if (!failure) Append(conclusion.coverage.caught, CaughtFailures(events));
  if (!failure && events.profile) {
    conclusion.profile = events.profile;
    conclusion.profile->thresholds = costs.thresholds;
    ASSIGN_OR_RETURN(capture, SaveCosts(events, costs, folder, *conclusion.profile));
  }
  if (!failure && !capture && healthy_too) capture = HealthyCapture(events, folder.data());
  if (capture) {
    RETURN_IF_ERROR(SaveCapture(*capture, folder, folder.data()));
    PruneData(folder, *capture);
    conclusion.failure = capture->failure;
    conclusion.kept = true;
    conclusion.stopped = events.state.phase != Phase::kIdle && events.state.ending == ProcessState::Ending::kNone;
    conclusion.waits = std::ranges::any_of(
        capture->variants, [&](const Case& variant) { return PolicyFor(variant, capture->failure).waits(); });
    conclusion.time = failure ? failure->time : MonotonicSeconds();
  } else {
    RemoveTree(folder.data());
    RemoveTree(folder.launcher());
  }
  RemoveTree(folder.collectives());
  RemoveTree(folder.state());
  RemoveTree(folder.events());
  std::error_code still_has_files;
  std::filesystem::remove(folder.path, still_has_files);
  return conclusion;
}

}  // namespace matchstick
