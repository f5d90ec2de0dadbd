#include "minifier/bisect/bisection.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "minifier/bisect/culprits.h"
#include "minifier/bisect/workaround.h"
#include "minifier/cli/console.h"
#include "minifier/emit/emit_script.h"
#include "minifier/emit/python_text.h"
#include "minifier/search/search.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr size_t kFindingWidth = 200;
constexpr int kMostChecksOfTheWholeCase = 4;
constexpr int kHangProbeSeconds = 20;

struct Stage {
  const char* name;
  const char* backend;
};

constexpr std::array<Stage, 4> kStages = {{{"Dynamo", "eager"},
                                           {"AOTAutograd", "aot_eager"},
                                           {"decompositions and partitioner", "aot_eager_decomp_partition"},
                                           {"Inductor", "inductor"}}};

// Tells one installation of PyTorch from another, a rebuilt one included.
constexpr const char* kInstallationScript = R"(import os, sys, torch
times = [os.stat(module.__file__).st_mtime_ns for name, module in list(sys.modules.items())
         if name.startswith("torch.") and os.path.isfile(vars(module).get("__file__") or "")]
print(torch.__file__, torch.__version__, max(times))
)";

Switches OnStage(const Stage& stage) { return {.options = {{"backend", Quote(stage.backend)}}}; }

class Bisector {
 public:
  Bisector(Laboratory laboratory, const Suspect& suspect) : laboratory_(std::move(laboratory)), suspect_(suspect) {
    if (suspect.record) bisection_.failure = suspect.record->failure;
  }

  absl::StatusOr<Bisection> Run() {
    const absl::Status status = Search();
    Console().SetTask("");
    if (absl::IsCancelled(status)) {
      absl::StrAppend(&findings().summary, findings().summary.empty() ? "" : "; ",
                      "the bisection is unfinished: ", status.message());
    } else {
      RETURN_IF_ERROR(status);
    }
    return bisection_;
  }

 private:
  Findings& findings() { return bisection_.findings; }
  int time_limit() const { return suspect_.record ? suspect_.record->time_limit : 0; }

  Experiment ExperimentOn(const std::string& script, Job::Mode mode, int seconds) const {
    Job job = suspect_.job;
    job.script = script;
    job.mode = mode;
    job.seconds += seconds;
    job.sample_seconds = seconds;
    Experiment experiment = laboratory_.For(job, bisection_.failure);
    if (seconds == time_limit()) return experiment;
    return [=](Switches switches) {
      switches.prelude =
          absl::StrCat("import faulthandler\nfaulthandler.dump_traceback_later(", seconds, ", exit=True)");
      return experiment(switches);
    };
  }

  // Wrong results are judged as in the search, against float64, since a switch also changes the rounding.
  Job::Mode mode() const {
    return bisection_.failure && bisection_.failure->kind == Failure::Kind::kAccuracy ? Job::Mode::kCompared
                                                                                      : Job::Mode::kCompiled;
  }
  Experiment Patient(const std::string& script) const { return ExperimentOn(script, mode(), time_limit()); }
  // A hang is not waited for in full in every trial.
  Experiment Brisk() const {
    return ExperimentOn(suspect_.job.script, mode(), std::min(time_limit(), kHangProbeSeconds));
  }

  absl::Status Search() {
    Console().SetTask("trying each stage");
    Job job = suspect_.job;
    job.script = kInstallationScript;
    ASSIGN_OR_RETURN(const Outcome installation, laboratory_.sandbox.Run(job, laboratory_.stop));
    laboratory_.installation = installation.output;

    ASSIGN_OR_RETURN(const std::optional<Switches> stage, ClimbLadder());
    if (!stage) return absl::OkStatus();
    findings().summary = "it first fails in " + findings().stage;
    Console().SetTask("trying the switches of " + findings().stage);
    ASSIGN_OR_RETURN(const Blame blame, SearchGates(*stage));
    Console().SetTask("looking for a workaround");
    return FindWorkaround(blame.remedies);
  }

  // Returns the switches for the stage to search in, or nothing if there is none.
  absl::StatusOr<std::optional<Switches>> ClimbLadder() {
    ASSIGN_OR_RETURN(const Trial eager, ExperimentOn(suspect_.job.script, Job::Mode::kEager, time_limit())({}));
    findings().ladder = {RungOf("eager", eager)};
    if (!bisection_.failure && eager.verdict == Verdict::kPasses) {
      ASSIGN_OR_RETURN(const Trial first, Brisk()({}));
      if (first.verdict == Verdict::kSame) bisection_.failure = first.failure;
    }
    std::vector<Switches> rungs(kStages.size());
    std::transform(kStages.begin(), kStages.end(), rungs.begin(), OnStage);
    // The last rung is the script as it is.
    if (!absl::StrContains(suspect_.job.script, "backend=")) rungs.pop_back();
    rungs.emplace_back();
    ASSIGN_OR_RETURN(const std::vector<Trial> trials, RunAll(Brisk(), rungs, laboratory_.jobs));
    for (size_t i = 0; i < trials.size(); ++i) {
      findings().ladder.push_back(RungOf(i < kStages.size() ? kStages.at(i).name : "its own backend", trials[i]));
      if (i + 1 < trials.size() && i + 1 < kStages.size() && trials[i].verdict == Verdict::kPasses) {
        passing_backend_ = kStages.at(i).backend;
      }
    }
    if (eager.verdict != Verdict::kPasses || trials.back().verdict == Verdict::kPasses) {
      bisection_.ending = Bisection::Ending::kNoFailure;
      findings().summary = eager.verdict == Verdict::kPasses
                               ? absl::StrCat("it does not fail on torch ", laboratory_.sandbox.torch_version(),
                                              ", so there is nothing to bisect")
                               : "it fails uncompiled too, so this is not the compiler's fault. Make it work without "
                                 "torch.compile first";
      return std::nullopt;
    }
    if (trials.back().verdict != Verdict::kSame) {
      findings().summary = "it no longer fails as it was recorded to. Capture the failure again with `matchstick run`";
      return std::nullopt;
    }
    // A stage that fails below one that passes has another bug, which the script as it is does not meet.
    size_t first = trials.size() - 1;
    if (trials.size() > kStages.size()) {
      // The script's own backend may be any of the stages, and need not stand on all of them.
      for (size_t i = kStages.size(); i-- > 0;) {
        const bool named =
            absl::StrContains(suspect_.job.script, absl::StrCat("backend=", Quote(kStages.at(i).backend)));
        if (trials[i].verdict == Verdict::kSame && (named || i == 0)) first = i;
      }
    }
    while (first > 0 && first < kStages.size() && trials[first - 1].verdict == Verdict::kSame) --first;
    findings().stage = findings().ladder[first + 1].name;
    if (trials.size() > kStages.size() && first == kStages.size() && trials[first - 1].verdict == Verdict::kPasses) {
      passing_backend_ = kStages.back().backend;
    }
    return rungs[first];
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
    ASSIGN_OR_RETURN(Blame blame, FindCulprits(experiment, failing, laboratory_.jobs));
    findings().culprits = blame.culprits;
    findings().hiders = blame.hiders;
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
    const std::array<Experiment, 2> experiments = {Patient(EmitScript(subject).text),
                                                   Patient(EmitScript(*suspect_.whole).text)};
    std::array<Trial, 2> trials;
    RETURN_IF_ERROR(RunInOrder(2, laboratory_.jobs, [&](size_t index) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(trials.at(index), experiments.at(index)(index == 0 ? switches : Switches()));
      return index == 0 && trials[0].verdict != Verdict::kPasses;
    }));
    return trials[0].verdict == Verdict::kPasses && trials[1].verdict == Verdict::kSame;
  }

  absl::Status FindWorkaround(const std::vector<std::string>& remedies) {
    int checks = 0;
    for (Remedy& remedy : Remedies(remedies, suspect_.job.script, suspect_.lines, passing_backend_)) {
      // A repro's graph has no functions left, so only the whole case can show what disabling one does.
      if (!remedy.function || !suspect_.whole || suspect_.whole->source_level) {
        ASSIGN_OR_RETURN(const Trial trial, Patient(suspect_.job.script)(remedy.switches));
        if (trial.verdict != Verdict::kPasses) continue;
        remedy.workaround.checked = "the repro";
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

  Laboratory laboratory_;
  const Suspect& suspect_;
  Bisection bisection_;
  std::string passing_backend_;
};

void AddBlock(const std::string& title, const std::string& block, std::string& text) {
  if (block.empty()) return;
  absl::StrAppend(&text, title, "\n");
  for (const absl::string_view line : absl::StrSplit(block, '\n')) {
    const size_t indent = std::min(line.find_first_not_of(' '), line.size());
    absl::StrAppend(&text, std::string(6 + indent, ' '), OneLine(std::string(line), kFindingWidth), "\n");
  }
}

void AddTable(const std::string& title, const std::vector<Rung>& rungs, std::string& text) {
  size_t width = 0;
  for (const Rung& rung : rungs) width = std::max(width, rung.name.size());
  if (!rungs.empty()) absl::StrAppend(&text, title, "\n");
  for (const Rung& rung : rungs) {
    absl::StrAppendFormat(&text, "  %-*s  %s%s%s\n", static_cast<int>(width), OneLine(rung.name, kFindingWidth),
                          rung.verdict, rung.detail.empty() ? "" : ": ", OneLine(rung.detail, kFindingWidth));
  }
}

}  // namespace

absl::StatusOr<Bisection> Bisect(Laboratory laboratory, const Suspect& suspect) {
  return Bisector(std::move(laboratory), suspect).Run();
}

std::string FindingsText(const Findings& findings) {
  std::string text;
  AddTable("stages", findings.ladder, text);
  AddTable("versions", findings.versions, text);
  const bool several = !findings.culprits.empty() && findings.culprits.back().cause > 0;
  for (const Culprit& culprit : findings.culprits) {
    absl::StrAppend(&text, "culprit", several ? absl::StrCat(" of cause ", culprit.cause + 1) : "", ": ",
                    OneLine(culprit.name, kFindingWidth), culprit.confirmed ? ", confirmed both ways" : "", "\n");
    if (!culprit.application.empty()) absl::StrAppend(&text, "  ", OneLine(culprit.application, kFindingWidth), "\n");
    AddBlock("  before:", culprit.before, text);
    AddBlock("  after:", culprit.after, text);
  }
  if (!findings.hiders.empty()) {
    absl::StrAppend(&text,
                    "also needed, but ranked lower: ", OneLine(absl::StrJoin(findings.hiders, ", "), 3 * kFindingWidth),
                    "\n");
  }
  if (const std::optional<Workaround>& workaround = findings.workaround) {
    AddBlock(absl::StrCat("workaround, checked on ", workaround->checked, ": ", workaround->words), workaround->code,
             text);
  }
  return text;
}

}  // namespace matchstick
