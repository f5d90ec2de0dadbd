#include "minifier/bisect/bisection.h"

#include <algorithm>

#include "minifier/bisect/phases.h"
#include "minifier/bisect/workaround.h"
#include "minifier/checks/performance.h"
#include "minifier/reductions/cut.h"
#include "minifier/sandbox/simulation.h"
#include "minifier/search/search.h"
#include "minifier/search/trial_oracle.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kBriskSeconds = 20;

class Bisector {
 public:
  Bisector(const Suspect& suspect, Session& session, const Stop& stop)
      : suspect_(suspect), session_(session), stop_(stop) {
    if (suspect.record) bisection_.failure = suspect.record->failure;
  }

  absl::StatusOr<Bisection> Run() {
    const absl::Status status = Search();
    session_.observer.SetTask("");
    if (status.ok()) return bisection_;
    if (!absl::IsCancelled(status)) return status;
    absl::StrAppend(&findings().summary, findings().summary.empty() ? "" : "; ",
                    "the bisection is unfinished: ", status.message());
    return bisection_;
  }

 private:
  Findings& findings() { return bisection_.findings; }
  std::string compiler() const { return suspect_.record.value_or(ReproRecord()).compiler; }
  int time_limit() const { return suspect_.record ? suspect_.record->time_limit : 0; }

  Experiment On(const std::string& script, Job::Mode mode, int seconds, Reach reach = Reach::kAll) const {
    Job job = suspect_.job;
    job.script = script;
    job.mode = mode;
    job.time_limit = seconds;
    job.reach = reach;
    job.aspect = bisection_.failure ? bisection_.failure->divergence.aspect : Aspect::kNone;
    if (const std::optional<ReproRecord>& record = suspect_.record) {
      job.whole_calls = record->confined;
      job.confined = record->confined;
    }
    job.timing_lock = session_.timing_lock;
    Experiment experiment = ExperimentOn(job, bisection_.failure, installation_, session_, stop_);
    if (seconds == time_limit()) return experiment;
    return [=](Switches switches) {
      switches.prelude =
          absl::StrCat("import faulthandler\nfaulthandler.dump_traceback_later(", seconds, ", exit=True)");
      return experiment(switches);
    };
  }

  // Trials measure what those of the search did. A repro's own assertion would go by the rounding, which a switch
  // changes.
  Job::Mode mode() const {
    Case armed;
    Arm({}, bisection_.failure, armed);
    return PolicyFor(armed, bisection_.failure).compares ? Job::Mode::kCompared : Job::Mode::kCompiled;
  }
  Experiment Patient(const std::string& script) const { return On(script, mode(), time_limit()); }
  // A time limit is not waited for in full in every trial.
  Experiment Brisk(Reach reach = Reach::kAll) const {
    return On(suspect_.job.script, mode(), std::min(time_limit(), kBriskSeconds), reach);
  }

  absl::Status Search() {
    session_.observer.SetTask("trying each stage");
    ASSIGN_OR_RETURN(installation_, session_.Installation(suspect_.job, stop_));

    ASSIGN_OR_RETURN(const std::optional<Switches> stage, FindStage());
    if (!stage) return absl::OkStatus();
    findings().summary = "it first fails in " + findings().stage;
    session_.observer.SetTask("trying the switches of " + findings().stage);
    ASSIGN_OR_RETURN(const Blame blame, SearchGates(*stage));
    session_.observer.SetTask("looking for a workaround");
    return FindWorkaround(blame.remedies);
  }

  // Returns the switches for the stage to search in, or nothing if there is none.
  absl::StatusOr<std::optional<Switches>> FindStage() {
    ASSIGN_OR_RETURN(const Trial eager, On(suspect_.job.script, Job::Mode::kEager, time_limit())({}));
    options_ = suspect_.record && suspect_.record->facts ? suspect_.record->facts->options : eager.options;
    findings().ladder = {VerdictOn("eager", eager)};
    if (!bisection_.failure && eager.verdict == Verdict::kPasses) {
      ASSIGN_OR_RETURN(const Trial first, Brisk()({}));
      if (first.verdict == Verdict::kSame) bisection_.failure = first.failure;
    }
    ASSIGN_OR_RETURN(const Ladder ladder, Exports(compiler())
                                              ? ClimbExportLadder(Brisk(), compiler(), options_, session_.jobs)
                                              : ClimbLadder(Brisk(), options_, session_.jobs));
    findings().ladder.insert(findings().ladder.end(), ladder.stages.begin(), ladder.stages.end());
    if (eager.verdict != Verdict::kPasses || ladder.stages.back().verdict == Verdict::kPasses) {
      bisection_.ending = Bisection::Ending::kNoFailure;
      findings().summary = eager.verdict == Verdict::kPasses
                               ? absl::StrCat("it does not fail on torch ", session_.runner.torch_version(),
                                              ", so there is nothing to bisect")
                               : "it fails uncompiled too, so this is not the compiler's fault. Make it work without "
                                 "torch.compile first";
      return std::nullopt;
    }
    if (!ladder.first_failing) {
      findings().summary = "it no longer fails as it was recorded to. Capture the failure again with `matchstick run`";
      return std::nullopt;
    }
    const size_t first = *ladder.first_failing;
    findings().stage = ladder.stages[first].name;
    findings().at_fault = StageAtFault(findings().stage);
    passing_backend_ = ladder.passing_backend;
    return ladder.switches;
  }

  absl::StatusOr<Blame> SearchGates(const Switches& stage) {
    const auto as_far_as = [&](Reach reach) -> Experiment {
      return [&, brisk = Brisk(reach)](Switches switches) {
        switches.options = stage.options;
        return brisk(switches);
      };
    };
    ASSIGN_OR_RETURN(const Trial failing, as_far_as(Reach::kAll)({.gated = true, .detail = true}));
    const bool stops = PolicyFor(suspect_.reduced.value_or(Case()), bisection_.failure).stops_early;
    const Experiment experiment = as_far_as(stops ? failing.reach : Reach::kAll);
    bisection_.caveats = failing.caveats;
    if (failing.verdict != Verdict::kSame) {
      findings().summary += ", but no longer in that way once its gates are watched";
      return Blame();
    }
    const bool of_cost = bisection_.failure && bisection_.failure->check->performance;
    ASSIGN_OR_RETURN(Blame blame, FindCulprits(experiment, failing, session_.jobs, of_cost));
    if (stops && failing.reach < Reach::kAll && !blame.culprits.empty()) {
      // A gate may only have put the failure off until after the point at which trials stop.
      Switches all_off = {.gated = true};
      for (const Culprit& culprit : blame.culprits) all_off.off.insert(culprit.name);
      ASSIGN_OR_RETURN(const Trial cured, as_far_as(Reach::kAll)(all_off));
      if (cured.verdict == Verdict::kSame) {
        ASSIGN_OR_RETURN(blame, FindCulprits(as_far_as(Reach::kAll), failing, session_.jobs, of_cost));
      }
    }
    findings().culprits = blame.culprits;
    findings().also_needed = blame.also_needed;
    if (blame.culprits.empty()) {
      absl::StrAppend(&findings().summary, ", and none of the ", blame.gates, " switches that it uses cures it");
      return blame;
    }
    bisection_.ending = Bisection::Ending::kNamed;
    absl::StrAppend(&findings().summary, ", and needs ");
    for (size_t i = 0; i < blame.culprits.size(); ++i) {
      const bool partner = i > 0 && blame.culprits[i].cause == blame.culprits[i - 1].cause;
      absl::StrAppend(&findings().summary, i == 0 ? "" : partner ? " with " : ", or else ", blame.culprits[i].name);
    }
    return blame;
  }

  // It does a little less work than the whole.
  absl::StatusOr<std::string> RestOf(Case whole) const {
    if (whole.source_level || PolicyFor(whole, bisection_.failure).measures) return "";
    const Job& job = suspect_.job;
    const Rules rules = {.seconds = job.seconds, .memory_bytes = job.memory_bytes, .home = job.home};
    whole.time_limit = 0;
    whole.memory_limit = 0;
    RETURN_IF_ERROR(TrialOracle(session_, rules, stop_).Observe(whole));
    NodeSet at_fault;
    for (const Node& node : whole.graph.nodes) {
      if (std::ranges::count(suspect_.lines, node.source) > 0 && !SwitchesMode(node)) at_fault.insert(node.name);
    }
    const std::optional<Case> rest = Cut(whole, at_fault);
    return rest ? ScriptOf(*rest) : "";
  }

  absl::Status FindWorkaround(std::vector<Remedy> remedies) {
    const bool plain = !Exports(compiler()) && compiler() != "through_compile_fx";
    const Situation situation = {.remedies = std::move(remedies),
                                 .options = options_,
                                 .lines = suspect_.lines,
                                 .of_a_graph = plain && suspect_.reduced && !suspect_.reduced->source_level &&
                                               findings().at_fault != Stage::kDynamo,
                                 .in_inductor = findings().at_fault == Stage::kInductor,
                                 .takes_options = plain,
                                 .passing_backend = passing_backend_};
    const Case whole = suspect_.whole.value_or(Case());
    const Testbed testbed = {.on = [this](const std::string& script) { return Patient(script); },
                             .repro = suspect_.job.script,
                             .reduced = suspect_.reduced,
                             .whole = suspect_.whole,
                             .rest = [&] { return RestOf(whole); },
                             .runs = mode() == Job::Mode::kCompared,
                             .timed = !PolicyFor(whole, bisection_.failure).measures && !whole.warm &&
                                      whole.attempts == 1 && !whole.world.real && !IsWholeScript(whole) &&
                                      SimulatedGpu().empty(),
                             .figures = bisection_.failure ? bisection_.failure->check->figures : nullptr,
                             .jobs = session_.jobs};
    return ChooseWorkaround(Proposals(situation), testbed, findings());
  }

  const Suspect& suspect_;
  Session& session_;
  const Stop stop_;
  std::string installation_;
  Keywords options_;
  Bisection bisection_;
  std::string passing_backend_;
};

}  // namespace

absl::StatusOr<Bisection> Bisect(const Suspect& suspect, Session& session, const Stop& stop) {
  return Bisector(suspect, session, stop).Run();
}

Suspect SuspectOf(const Result& result, const Capture& capture, const std::optional<Journal::Best>& best) {
  Suspect suspect = {.job = {.script = result.repro}};
  if (best) suspect.reduced = best->subject;
  const auto is_its_origin = [&](const Case& whole) {
    return result.variant.id > 0 ? whole.variant.id == result.variant.id : whole.variant.label == result.variant.label;
  };
  if (const auto whole = std::ranges::find_if(capture.variants, is_its_origin);
      whole != capture.variants.end() && whole->focus.empty() && !NeedsBaseline(*whole)) {
    suspect.whole = *whole;
    if (best) suspect.whole->attempts = best->subject.attempts;
  }
  for (const Node& node : result.graph.nodes) {
    if (node.kind != Node::Kind::kInput && !SwitchesMode(node)) suspect.lines.push_back(node.source);
  }
  if (result.failure && (result.graph.nodes.empty() || result.failure->stage == Stage::kDynamo))
    suspect.lines.insert(suspect.lines.end(), result.failure->blamed.begin(), result.failure->blamed.end());
  std::stable_partition(suspect.lines.begin(), suspect.lines.end(), std::not_fn(&SourceLine::library));
  return suspect;
}

}  // namespace matchstick
