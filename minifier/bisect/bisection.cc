#include "minifier/bisect/bisection.h"

#include <algorithm>

#include "minifier/bisect/phases.h"
#include "minifier/checks/performance.h"
#include "minifier/search/search.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kMostChecksOfTheWholeCase = 4;
constexpr int kBriskSeconds = 20;

// Tells one installation of PyTorch from another, a rebuilt one included.
constexpr const char* kInstallationScript = R"(import os, sys, torch
times = [os.stat(module.__file__).st_mtime_ns for name, module in list(sys.modules.items())
         if name.startswith("torch.") and os.path.isfile(vars(module).get("__file__") or "")]
print(torch.__file__, torch.__version__, max(times))
)";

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

  Experiment On(const std::string& script, Job::Mode mode, int seconds) const {
    Job job = suspect_.job;
    job.script = script;
    job.mode = mode;
    job.time_limit = seconds;
    job.aspect = bisection_.failure ? bisection_.failure->divergence.aspect : Aspect::kNone;
    if (const std::optional<ReproRecord>& record = suspect_.record) {
      job.whole_calls = record->confined;
      job.confined = record->confined;
    }
    if (PolicyFor(Case(), bisection_.failure).timed) job.timing_lock = session_.timing_lock;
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
  Experiment Brisk() const { return On(suspect_.job.script, mode(), std::min(time_limit(), kBriskSeconds)); }

  absl::Status Search() {
    session_.observer.SetTask("trying each stage");
    Job job = suspect_.job;
    job.script = kInstallationScript;
    ASSIGN_OR_RETURN(const Outcome installation, session_.runner.Run(job, stop_));
    installation_ = installation.output;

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
    const Experiment experiment = [&, brisk = Brisk()](Switches switches) {
      switches.options = stage.options;
      return brisk(switches);
    };
    ASSIGN_OR_RETURN(const Trial failing, experiment({.gated = true, .detail = true}));
    bisection_.caveats = failing.caveats;
    if (failing.verdict != Verdict::kSame) {
      findings().summary += ", but no longer in that way once its gates are watched";
      return Blame();
    }
    const bool of_cost = bisection_.failure && bisection_.failure->check->performance;
    ASSIGN_OR_RETURN(Blame blame, FindCulprits(experiment, failing, session_.jobs, of_cost));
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

  absl::StatusOr<bool> CuresWholeCase(const Remedy& remedy) const {
    const bool outlined = remedy.function && !suspect_.whole->source_level;
    const Case subject = outlined ? WithUncompiled(*suspect_.whole, *remedy.function) : *suspect_.whole;
    Switches switches = remedy.switches;
    if (outlined) switches.uncompiled.clear();
    // Passing means something only if the whole case fails without it.
    const std::array<Experiment, 2> experiments = {Patient(ScriptOf(subject)), Patient(ScriptOf(*suspect_.whole))};
    std::array<Trial, 2> trials;
    RETURN_IF_ERROR(RunInOrder(2, session_.jobs, [&](size_t index) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(trials.at(index), experiments.at(index)(index == 0 ? switches : Switches()));
      return index == 0 && trials[0].verdict != Verdict::kPasses;
    }));
    return trials[0].verdict == Verdict::kPasses && trials[1].verdict == Verdict::kSame;
  }

  absl::StatusOr<std::string> GainOf(const Trial& cured) const {
    const auto figures = bisection_.failure ? bisection_.failure->check->figures : nullptr;
    if (figures == nullptr) return "";
    ASSIGN_OR_RETURN(const Trial failing, Patient(suspect_.job.script)({}));
    return absl::StrCat("With it, ", figures(cured.measurements), ". Without it, ", figures(failing.measurements), ".");
  }

  absl::Status FindWorkaround(const std::vector<std::string>& remedies) {
    int checks = 0;
    const bool takes_options = !Exports(compiler()) && compiler() != "through_compile_fx";
    for (Remedy& remedy : Remedies(remedies, options_, suspect_.lines, passing_backend_)) {
      if (!takes_options && !remedy.switches.options.empty()) continue;
      // A repro's graph has no functions left, so only the whole case can show what disabling one does.
      if (!remedy.function || !suspect_.whole || suspect_.whole->source_level) {
        ASSIGN_OR_RETURN(const Trial trial, Patient(suspect_.job.script)(remedy.switches));
        if (trial.verdict != Verdict::kPasses) continue;
        remedy.workaround.checked = "the repro";
        ASSIGN_OR_RETURN(remedy.workaround.gain, GainOf(trial));
        if (!findings().workaround) findings().workaround = remedy.workaround;
      }
      if (!suspect_.whole) break;
      // The last resorts are tried whatever came before.
      if (remedy.switches.options.empty() && ++checks > kMostChecksOfTheWholeCase) continue;
      ASSIGN_OR_RETURN(const bool cures, CuresWholeCase(remedy));
      if (!cures) continue;
      remedy.workaround.checked = "the unreduced case";
      findings().workaround = remedy.workaround;
      break;
    }
    return absl::OkStatus();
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
  const auto is_its_origin = [&](const Case& whole) {
    return result.variant.id > 0 ? whole.variant.id == result.variant.id : whole.variant.label == result.variant.label;
  };
  if (const auto whole = std::ranges::find_if(capture.variants, is_its_origin);
      whole != capture.variants.end() && whole->focus.empty() && !NeedsBaseline(*whole)) {
    suspect.whole = *whole;
    if (best) suspect.whole->attempts = best->subject.attempts;
  }
  for (const Node& node : result.graph.nodes) {
    if (node.kind != Node::Kind::kInput) suspect.lines.push_back(node.source);
  }
  if (result.failure)
    suspect.lines.insert(suspect.lines.end(), result.failure->blamed.begin(), result.failure->blamed.end());
  std::stable_partition(suspect.lines.begin(), suspect.lines.end(), std::not_fn(&SourceLine::library));
  return suspect;
}

}  // namespace matchstick
