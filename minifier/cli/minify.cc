// From a run folder to a verified repro: reproduce or resume, search, verify, report.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/case/devices.h"
#include "minifier/case/dtype.h"
#include "minifier/case/values.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/console.h"
#include "minifier/cli/open_run.h"
#include "minifier/cli/pytorch_files.h"
#include "minifier/emit/emit_script.h"
#include "minifier/emit/python_text.h"
#include "minifier/pipeline/result.h"
#include "minifier/pipeline/verification.h"
#include "minifier/reductions/cut.h"
#include "minifier/report/wording.h"
#include "minifier/search/divergence.h"
#include "re2/re2.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kRunsToSuspectFlakiness = 4;
constexpr int kRunsToRuleOutFlakiness = 12;
constexpr int kFurtherInterpreters = 2;
constexpr double kOddsOfATrial = 20;
constexpr double kOddsOfARepro = 10'000;
constexpr int kFewestOpsToWatch = 40;
constexpr size_t kMostOthers = 5;
constexpr int kMostLinesToShow = 80;

bool HasUsersCode(const Case& subject) {
  const auto is_users = [&](const Definition& definition) {
    return !definition.note.empty() && std::ranges::count(subject.definitions, definition) > 0;
  };
  return subject.source_level || std::ranges::any_of(EmitScript(subject).definitions, is_users);
}

// Inductor reads a few of its settings as it is imported.
bool CanImportAhead(const Case& subject) {
  return !HasUsersCode(subject) && !RE2::PartialMatch(absl::StrJoin(subject.settings, " "), "fusion_op|triton|timeout");
}

// An error that PyTorch raises before it has run anything is the same in every fork of one process. Options and GPUs
// bring autotuning, which does run things.
bool MayBeFlaky(const Step& step) {
  const Failure& failure = step.trial.failure;
  const Case& subject = step.subject;
  const std::string set =
      absl::StrJoin(subject.settings, " ") + absl::StrJoin(subject.environment, " ", absl::PairFormatter("="));
  return failure.kind != Failure::Kind::kError || !failure.compiling || failure.stage == "backend" ||
         !subject.options.empty() || !GpusOf(subject).empty() || subject.attempts > 1 || HasUsersCode(subject) ||
         RE2::PartialMatch(set, "(?i)tune|benchmark");
}

class Minification {
 public:
  Minification(Workbench& bench, Errand errand) : bench_(bench), errand_(errand) {
    result_.failure = bench.capture.failure;
    result_.caveats = bench.capture.caveats;
  }

  absl::StatusOr<int> Run() {
    const double budget = bench_.options.budget;
    const Stop search_stop(budget > 0 ? absl::Seconds(budget) : absl::InfiniteDuration());
    RETURN_IF_ERROR(PrepareToVerify());
    ASSIGN_OR_RETURN(std::optional<Step> start, Resume());
    if (!start) {
      ASSIGN_OR_RETURN(Workbench::Replay replay, bench_.Reproduce(/*guess=*/errand_.reduce));
      if (!replay.step) return ReportNoReplay(replay);
      whole_ = bench_.capture.roads[replay.road];
      result_.ops_before = SizeOf(*whole_);
      start = std::move(replay.step);
      RETURN_IF_ERROR(Record(*start));
    }
    search_.emplace(
        bench_.oracle, *std::move(start),
        Search::Options{bench_.jobs, bench_.folder.data(), [this](const Step& step) { return Record(step); }});
    bench_.stop = search_stop;
    const absl::Status searched = errand_.reduce ? Reduce() : absl::OkStatus();
    if (!searched.ok() && !absl::IsCancelled(searched)) return searched;
    result_.finished = errand_.reduce && searched.ok();
    Console().SetSize("");
    if (!searched.ok()) Console().Say(absl::StrCat(searched.message(), "; keeping the best so far"));

    bench_.stop = Stop();
    failed_before_build_ = std::exchange(bench_.oracle.rules().stop_at_build, false);
    const absl::Status proved = Prove();
    if (!proved.ok() && !absl::IsCancelled(proved)) return proved;
    return Report();
  }

 private:
  const Case& best() const { return search_->best().subject; }

  // A core is idle while the workers' zygote imports torch.
  absl::Status PrepareToVerify() {
    const std::vector<Case>& roads = bench_.capture.roads;
    const bool of_use = bench_.jobs > 1 && !roads.empty() && !roads[0].source_level && bench_.options.test.empty();
    return of_use ? bench_.sandbox.PrepareFresh() : absl::OkStatus();
  }

  absl::Status Record(const Step& step) {
    Console().SetSize(SizeText(step.subject));
    result_.history.push_back({Console().seconds(), SizeOf(step.subject)});
    return bench_.journal->AddBest({step.subject, *bench_.oracle.rules().reference, result_.ops_before});
  }

  absl::StatusOr<std::optional<Step>> Resume() {
    std::optional<Journal::Best> best = bench_.journal->best();
    if (best && CheckData(best->subject, bench_.folder.data()).ok()) {
      ApplyFlags(bench_.options.pytorch, bench_.folder.data(), best->subject);
      RETURN_IF_ERROR(bench_.sandbox.Prepare(bench_.jobs));
      const TrialOracle::Rules rules = bench_.oracle.rules();
      bench_.oracle.rules().reference = best->reference;
      bench_.oracle.rules().strict = true;
      ASSIGN_OR_RETURN(const Trial trial, bench_.oracle.Retry(best->subject));
      if (trial.verdict == Verdict::kSame) {
        bench_.FixSignature(bench_.options.test.empty() ? best->reference : trial.failure, trial);
        result_.ops_before = best->ops_before;
        Console().Say("resuming from " + SizeText(best->subject));
        return Step{best->subject, trial};
      }
      // That says nothing about the case, and is no reason to give up the way that led to it.
      if (trial.verdict == Verdict::kToolError || trial.failure.type == "SIGKILL" || trial.failure.type == "SIGTERM") {
        return absl::UnavailableError(absl::StrCat("the best case so far was killed each time that it was replayed. ",
                                                   "Run the same command again, or to start over remove ",
                                                   bench_.folder.journal().string(), "."));
      }
      bench_.oracle.rules() = rules;
    }
    // Verdicts from before may be about another PyTorch.
    if (bench_.journal->trials() > 0) RETURN_IF_ERROR(bench_.journal->Restart());
    return std::nullopt;
  }

  // Sets the best case's number of attempts from how often it fails.
  absl::Status Steady(int runs, double odds) {
    if (best().time_limit > 0 || best().memory_limit > 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Rate rate, MeasureRate(bench_.oracle, best(), runs, bench_.jobs));
    if (!rate.flaky() && !result_.rate && best().attempts == 1) return absl::OkStatus();
    Case steady = best();
    steady.attempts = AttemptsFor(rate, odds);
    search_->Amend(steady);
    result_.rate = rate.flaky() ? std::optional(rate) : std::nullopt;
    if (rate.flaky()) Console().Say(RateText());
    return Record(search_->best());
  }

  std::string RateText() const {
    return absl::StrCat("flaky: ", result_.rate->failures, " of ", result_.rate->runs, " single attempts failed");
  }

  absl::Status Reduce() {
    if (CountOps(best().graph) >= kFewestOpsToWatch && bench_.capture.failure) {
      RETURN_IF_ERROR(search_->Apply(Guesses(best(), *bench_.capture.failure)).status());
    }
    if (CountOps(best().graph) >= kFewestOpsToWatch) {
      Case observed = best();
      RETURN_IF_ERROR(bench_.oracle.Observe(observed));
      ASSIGN_OR_RETURN(const std::optional<Origin> origin, WatchEveryValue(bench_.oracle, observed));
      if (origin) RETURN_IF_ERROR(search_->Apply(Guesses(observed, Failure(), origin->node)).status());
    }
    // A flaky failure only slows the search down, and is cheaper to measure once the case is small.
    if (best().attempts == 1) RETURN_IF_ERROR(search_->Reduce(Tier::kOps));
    if (MayBeFlaky(search_->best())) RETURN_IF_ERROR(Steady(kRunsToSuspectFlakiness, kOddsOfATrial));
    RETURN_IF_ERROR(search_->Reduce(Tier::kDetails));
    if (result_.rate) RETURN_IF_ERROR(Steady(kRunsToRuleOutFlakiness, kOddsOfARepro));
    return absl::OkStatus();
  }

  // The program without the ops at fault may hold a second bug. The oracle keeps it if so.
  absl::Status LookBehind() {
    if (!whole_ || !result_.finished || whole_->source_level || !bench_.options.test.empty()) return absl::OkStatus();
    NodeSet at_fault;
    for (const std::string& name : Statements(best().graph)) at_fault.insert(name.substr(0, name.find('/')));
    RETURN_IF_ERROR(bench_.oracle.Observe(*whole_));
    at_fault.merge(Repeats(*whole_));
    NodeSet not_own = at_fault;
    for (const Node& node : whole_->graph.nodes) {
      if (node.source.library && !SwitchesMode(node)) not_own.insert(node.name);
    }
    // Building the kernels of the libraries' code would take as long as the whole search. So that code goes only as far
    // as their source, and only if the program itself did not get there.
    if (failed_before_build_ && not_own != at_fault) {
      bench_.oracle.rules().stop_at_build = true;
      const absl::Status tried = TryWithout(at_fault);
      bench_.oracle.rules().stop_at_build = false;
      RETURN_IF_ERROR(tried);
    }
    return TryWithout(not_own);
  }

  absl::Status TryWithout(const NodeSet& nodes) {
    std::optional<Case> rest = Cut(*whole_, nodes);
    if (!rest) return absl::OkStatus();
    rest->time_limit = 0;
    ASSIGN_OR_RETURN(const Trial trial, bench_.oracle.Try(*rest));
    // Wrong results have no signature to tell them apart, but this one does not need the first one's ops.
    if (trial.verdict == Verdict::kSame && trial.failure.kind == Failure::Kind::kAccuracy) {
      ForgetObservations(*rest);
      second_ = {*std::move(rest), trial.failure};
    }
    return absl::OkStatus();
  }

  std::vector<std::string> Remarks(const Step& step) const {
    std::vector<std::string> remarks;
    if (result_.rate) remarks.push_back(RateText());
    if (depends_on_process_)
      remarks.emplace_back("It passes in some interpreters. Try other values of PYTHONHASHSEED.");
    if (step.trial.failure.kind == Failure::Kind::kOom && !step.subject.limits_gpu) {
      remarks.push_back(absl::StrCat("Eager peaks at ", BytesText(step.trial.eager_peak_bytes),
                                     "; compiled had reached ", BytesText(step.trial.failure.peak_bytes),
                                     " when it ran out."));
    }
    if (step.subject.time_limit > 0)
      remarks.push_back(absl::StrCat("It ends with a timeout after ", step.subject.time_limit, " s."));
    if (const std::string nature = Nature(step.trial.failure); !nature.empty()) remarks.push_back(nature);
    const auto on_gpu = [](const Case& subject) { return !GpusOf(subject).empty(); };
    if (!on_gpu(step.subject) && (bench_.options.cpu || std::ranges::any_of(bench_.capture.roads, on_gpu))) {
      remarks.emplace_back("It does not need a GPU.");
    }
    for (const std::string& caveat : step.trial.caveats) remarks.push_back("Note: " + caveat + ".");
    return remarks;
  }

  // The case as it is published: comparing what was seen to differ, and with small data spelled out.
  Case Published(const Step& step) const {
    Case subject = step.subject;
    ForgetObservations(subject);
    InlineSmallStorages(subject, bench_.folder.data());
    if (const Divergence& divergence = step.trial.failure.divergence; subject.aspect != Aspect::kNone) {
      subject.aspect = divergence.aspect;
      if (divergence.error > 0)
        subject.tolerance = ElementValue(absl::StrCat("1e", std::floor(std::log10(divergence.error / 2))));
    }
    return subject;
  }

  void Publish(const Step& step) {
    const Case subject = Published(step);
    Failure failure = step.trial.failure;
    if (const std::optional<Failure>& original = bench_.capture.failure) {
      failure.blamed = original->blamed;
      if (failure.kind == Failure::Kind::kAccuracy) failure.stage = original->stage;
    }
    result_.failure = failure;
    result_.road = subject.road;
    result_.needs = Needs(subject);
    result_.ops_after = SizeOf(subject);
    result_.unit = SizeUnit(subject);
    result_.graph = subject.source_level ? Graph() : subject.graph;
    result_.repro = EmitRepro(subject, failure, bench_.sandbox.torch_version(), Remarks(step));
    blobs_ = Blobs(subject);
  }

  absl::StatusOr<Verification> Check(const Step& step) {
    Publish(step);
    Job job = FreshJob(bench_.options);
    job.script = result_.repro;
    job.ours_alone = CanImportAhead(step.subject);
    job.home = bench_.sandbox.NewFolder();
    RETURN_IF_ERROR(MakeFolder(job.home / "data"));
    for (const std::string& blob : blobs_) {
      RETURN_IF_ERROR(LinkOrCopy(BlobPath(bench_.folder.data(), blob), BlobPath(job.home / "data", blob)));
    }
    Console().Say(absl::StrCat("verifying ", SizeText(step.subject), " in a fresh interpreter"));
    absl::StatusOr<Verification> verification =
        Verify(bench_.sandbox, job, {step.trial.failure, step.subject.time_limit}, bench_.jobs, bench_.stop,
               bench_.oracle.rules().test);
    if (verification.ok() && verification->verified()) result_.log = LogOf(verification->compiled);
    return verification;
  }

  // An early step still has stray ops and recorded values. It loses them if it is verified without.
  absl::Status Trim(const Edit& edit) {
    const size_t steps = search_->steps().size();
    RETURN_IF_ERROR(search_->Apply({edit}).status());
    RETURN_IF_ERROR(search_->Apply(SeedValues({best(), search_->best().trial.failure, bench_.folder.data()})).status());
    if (search_->steps().size() == steps) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Verification verification, Check(search_->best()));
    if (!verification.verified()) search_->Rewind(steps);
    return absl::OkStatus();
  }

  // Trials are forks, and those of a hang are cut short, so the last steps of a search may not hold in a fresh
  // interpreter. Bisects for the last one that does.
  absl::StatusOr<bool> BackOff() {
    const std::vector<Step>& steps = search_->steps();
    size_t holds = 0;
    for (size_t fails = steps.size(); fails - holds > 1;) {
      const size_t middle = (holds + fails) / 2;
      ASSIGN_OR_RETURN(const Verification verification, Check(steps[middle - 1]));
      (verification.verified() ? holds : fails) = middle;
    }
    if (holds > 0) {
      const Edit trim = KeepLinesOf(best());
      search_->Rewind(holds);
      RETURN_IF_ERROR(Trim(trim));
      RETURN_IF_ERROR(Record(search_->best()));
      Console().SetSize("");
    }
    result_.finished = false;
    Publish(search_->best());
    return holds > 0;
  }

  // Forks share a hash seed and their addresses, so only new interpreters show that a failure depends on those.
  absl::StatusOr<Verification> CheckInOthers(Verification first) {
    const bool passes = first.result == Verification::Result::kPasses && bench_.options.test.empty();
    if (!passes || best().time_limit > 0) return first;
    for (int run = 0; run < kFurtherInterpreters; ++run) {
      depends_on_process_ = true;
      absl::StatusOr<Verification> again = Check(search_->best());
      if (again.ok() && again->verified()) return again;
      depends_on_process_ = false;
      Publish(search_->best());
      RETURN_IF_ERROR(again.status());
    }
    return first;
  }

  absl::Status Prove() {
    Publish(search_->best());
    result_.summary = "the repro is not verified: interrupted";
    // The repro is on disk before the wait, so that a second Ctrl-C loses nothing. An earlier one stays until then.
    if (!Exists(bench_.folder.repro())) RETURN_IF_ERROR(WriteFile(bench_.folder.repro(), result_.repro));
    absl::StatusOr<Verification> verification = absl::CancelledError("interrupted");
    RETURN_IF_ERROR(RunInOrder(2, bench_.jobs, [&](size_t index) -> absl::StatusOr<bool> {
      if (index == 0) verification = Check(search_->best());
      RETURN_IF_ERROR(index == 0 ? verification.status() : LookBehind());
      return false;
    }));
    if (!verification->verified() && !result_.rate) {
      RETURN_IF_ERROR(Steady(kRunsToRuleOutFlakiness, kOddsOfARepro));
      verification = result_.rate ? Check(search_->best()) : CheckInOthers(*verification);
      RETURN_IF_ERROR(verification.status());
    }
    bool verified = verification->verified();
    if (!verified) {
      Console().Say(absl::StrCat("that repro ", verification->finding, "; going back to a larger one"));
      ASSIGN_OR_RETURN(verified, BackOff());
    }
    if (verified) result_.status = Result::Status::kVerified;
    result_.summary =
        verified ? absl::StrCat("verified: ", Count(result_.ops_before, result_.unit), " down to ", result_.ops_after)
                 : "the repro is not verified: in a fresh interpreter it " + verification->finding;
    return absl::OkStatus();
  }

  absl::Status SaveOthers() {
    std::map<std::string, TrialOracle::OtherFailure> others = bench_.oracle.others();
    if (second_) others["behind"] = *second_;
    for (auto& [name, other] : others) {
      const RunFolder folder = {bench_.folder.others() / name};
      if (result_.others.size() == kMostOthers) break;
      result_.others.push_back(folder.launcher());
      Console().Say(absl::StrCat("met another failure, ", Describe(other.failure), "\n  to minify it: python ",
                                 ShellWord(folder.launcher())));
      if (Exists(folder.capture())) continue;
      other.subject.aspect =
          other.failure.kind == Failure::Kind::kAccuracy ? other.failure.divergence.aspect : Aspect::kNone;
      const Capture capture = {
          .failure = other.failure, .roads = {other.subject}, .torch = bench_.sandbox.torch_version()};
      RETURN_IF_ERROR(SaveCapture(capture, folder, bench_.folder.data()));
    }
    return absl::OkStatus();
  }

  absl::Status Finish() {
    result_.torch = bench_.capture.roads.empty() ? bench_.capture.torch : bench_.sandbox.torch_version();
    result_.trials = bench_.journal->trials();
    result_.seconds = Console().seconds();
    RETURN_IF_ERROR(SaveOthers());
    if (const std::optional<Journal::Best> best = bench_.journal->best()) blobs_.merge(Blobs(best->subject));
    if (!result_.repro.empty() || !Exists(bench_.folder.repro())) {
      PruneData(bench_.folder, bench_.capture, blobs_);
      return WriteResult(result_, bench_.folder);
    }
    return absl::OkStatus();  // An earlier run's repro and result stand.
  }

  absl::StatusOr<int> ReportNoReplay(const Workbench::Replay& replay) {
    const bool passes = !bench_.capture.roads.empty() && replay.first.verdict == Verdict::kPasses;
    const bool no_failure = bench_.FailsUncompiled(replay) || (passes && !errand_.just_failed);
    result_.status = no_failure ? Result::Status::kNoFailure : Result::Status::kNotReproduced;
    result_.summary = bench_.Explain(replay);
    if (!bench_.capture.roads.empty()) result_.ops_before = result_.ops_after = SizeOf(bench_.capture.roads[0]);
    RETURN_IF_ERROR(Finish());
    for (const std::string& line : no_failure || !result_.failure ? Lines() : Advice(*result_.failure))
      Console().Say(line);
    Console().Say(no_failure
                      ? result_.summary
                      : absl::StrCat(result_.summary, " What is known is in ", bench_.folder.report().string(), "."));
    return no_failure ? kNoFailure : kNoRepro;
  }

  absl::StatusOr<int> Report() {
    const bool verified = result_.status == Result::Status::kVerified;
    if (!verified && HasVerifiedRepro(bench_.folder)) {
      Console().Say(
          absl::StrCat(result_.summary, ". The earlier, verified one stands: ", bench_.folder.repro().string()));
      return kNoRepro;
    }
    RETURN_IF_ERROR(WriteFile(bench_.folder.repro(), result_.repro));
    RETURN_IF_ERROR(Finish());
    if (verified && std::count(result_.repro.begin(), result_.repro.end(), '\n') <= kMostLinesToShow) {
      std::cout << "\n" << result_.repro << std::endl;
    }
    for (const std::string& line : Advice(*result_.failure)) Console().Say(line);
    if (verified) SayIfKnown(*result_.failure, result_.repro, bench_.options);
    Console().Say(absl::StrCat(result_.summary, ", in ", Count(result_.trials, "trial"), " and ",
                               std::round(result_.seconds), " s: ", bench_.folder.repro().string()));
    if (!result_.finished && errand_.reduce) {
      Console().Say("it may shrink further: matchstick minify " + ShellWord(bench_.folder.path));
    }
    return verified ? kVerifiedRepro : kNoRepro;
  }

  Workbench& bench_;
  const Errand errand_;
  Result result_;
  std::optional<Case> whole_;  // The road before any reduction, unless the run was resumed.
  std::optional<Search> search_;
  bool failed_before_build_ = false;
  bool depends_on_process_ = false;
  std::optional<TrialOracle::OtherFailure> second_;
  std::set<std::string> blobs_;  // The data files that the repro reads.
};

}  // namespace

absl::StatusOr<int> Minify(const RunFolder& folder, const Options& options, Errand errand) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Workbench> bench, Workbench::Open(folder, options));
  if (const std::optional<Failure>& failure = bench->capture.failure) {
    Console().Say(Describe(*failure));
    SayIfKnown(*failure, "", options);
  }
  const Stop stop;
  absl::StatusOr<int> status = Minification(*bench, errand).Run();
  if (status.ok() && *status == kVerifiedRepro && options.bisect && !stop.interrupted()) {
    const absl::StatusOr<int> bisected = BisectRun(*bench);
    return options.command == "bisect" || !bisected.ok() ? bisected : status;
  }
  if (!absl::IsCancelled(status.status())) return status;
  Console().Say("interrupted before any replay had failed. To go on: matchstick minify " + ShellWord(folder.path));
  return kNoRepro;
}

absl::StatusOr<int> MinifyCommand(const Options& options) {
  if (const auto file = FindPyTorchFile(options.inputs[0])) return RunCommand(ImportOptions(options, *file));
  ASSIGN_OR_RETURN(const RunFolder folder, OutputFolderFor(options));
  return Minify(folder, options, {});
}

}  // namespace matchstick
