#include "minifier/pipeline/minify.h"

#include "minifier/emit/disclosure.h"
#include "minifier/emit/summary.h"
#include "minifier/pipeline/phases.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostOthers = 5;

absl::StatusOr<std::vector<Path>> SaveOthers(const Task& task) {
  std::vector<Path> launchers;
  for (auto [name, other] : task.session.others()) {
    const RunFolder folder = {task.folder().others() / name};
    if (launchers.size() == kMostOthers) break;
    launchers.push_back(folder.launcher());
    task.session.observer.Say(absl::StrCat("met another failure, ", Describe(other.failure),
                                           "\n  to minify it: python ", ShellWord(folder.launcher())));
    if (Exists(folder.capture())) continue;
    other.subject.aspect = Aspect::kNone;
    Arm({}, other.failure, other.subject);
    const Capture capture = {other.failure, {other.subject}, {}, task.session.runner.torch_version()};
    RETURN_IF_ERROR(SaveCapture(capture, folder, task.folder().data()));
  }
  return launchers;
}

Result WithoutRepro(const Task& task, const Replay& replay) {
  const std::vector<Case>& variants = task.capture.variants;
  const bool passes = !variants.empty() && replay.first.verdict == Verdict::kPasses;
  const bool could_fail =
      task.options.simulated_gpu.empty() || !task.capture.failure || task.capture.failure->compiling;
  const bool tentative = task.capture.failure && task.capture.failure->tentative;
  const bool no_failure =
      FailsUncompiled(task.capture, replay) || (passes && (!task.options.just_failed || tentative) && could_fail);
  const int size = variants.empty() ? 0 : SizeOf(variants[0]);
  std::optional<Failure> failure = task.capture.failure;
  if (failure && FailsUncompiled(task.capture, replay)) failure->stage = Stage::kUser;
  return {.status = no_failure ? Result::Status::kNoFailure : Result::Status::kNotReproduced,
          .summary = ExplainNoReplay(task, replay),
          .failure = failure,
          .ops_before = size,
          .ops_after = size};
}

Result WithRepro(const Task& task, const Start& start, const Proof& proof) {
  const Case& subject = proof.repro.subject;
  Result result = {.failure = proof.repro.failure,
                   .variant = subject.variant,
                   .repro = proof.repro.text,
                   .needs = Needs(subject),
                   .rate = proof.reduced.rate,
                   .unit = SizeUnit(subject),
                   .ops_before = start.size_before,
                   .ops_after = SizeOf(subject),
                   .finished = proof.reduced.finished,
                   .minimal = proof.reduced.minimal,
                   .graph = subject.source_level ? Graph() : subject.graph};
  for (const Step& step : proof.reduced.steps)
    result.history.push_back({task.session.SecondsTo(step.found), SizeOf(step.subject)});
  if (proof.verification && proof.verification->verified()) {
    result.status = Result::Status::kVerified;
    result.summary = absl::StrCat("verified: ", Count(result.ops_before, result.unit), " down to ", result.ops_after,
                                  OnSimulatedGpu(task.options.simulated_gpu));
  } else {
    result.summary =
        "the repro is not verified: " +
        (proof.verification ? "in a fresh interpreter it " + proof.verification->finding() : "interrupted");
  }
  return result;
}

// `blobs` are the data files that the repro reads.
absl::StatusOr<Minified> Store(const Task& task, Minified minified, std::set<std::string> blobs) {
  Result& result = minified.result;
  const Session& session = task.session;
  const RunFolder folder = task.folder();
  result.caveats = task.capture.caveats;
  result.profile = task.capture.profile;
  result.torch = task.capture.variants.empty() ? task.capture.torch : session.runner.torch_version();
  result.simulated_gpu = task.options.simulated_gpu;
  result.trials = session.journal.trials();
  result.seconds = session.SecondsTo();
  ASSIGN_OR_RETURN(result.others, SaveOthers(task));
  minified.earlier_stands = result.repro.empty()
                                ? Exists(folder.repro())
                                : result.status != Result::Status::kVerified && HasVerifiedRepro(folder);
  if (minified.earlier_stands) return minified;
  if (!result.repro.empty()) RETURN_IF_ERROR(WriteFile(folder.repro(), result.repro));
  if (const std::optional<Journal::Best> best = session.journal.best()) blobs.merge(Blobs(best->subject));
  PruneData(folder, task.capture, blobs);
  return minified;
}

}  // namespace

absl::StatusOr<Minified> Minify(const Task& task) {
  const Stop stop;
  const Stop budget(task.options.budget);
  // A core is idle while the workers' zygote imports torch.
  const std::vector<Case>& variants = task.capture.variants;
  if (task.session.jobs > 1 && !variants.empty() && !variants[0].source_level && !task.options.rules.test) {
    RETURN_IF_ERROR(task.session.runner.PrepareFresh());
  }
  ASSIGN_OR_RETURN(std::optional<Start> start, Resume(task, stop));
  if (!start) {
    ASSIGN_OR_RETURN(Replay replay, Reproduce(task, task.guesses(), stop));
    if (!replay.start) return Store(task, {WithoutRepro(task, replay)}, {});
    start = std::move(replay.start);
  }
  ASSIGN_OR_RETURN(Reduced reduced, Reduce(task, *start, budget));
  // It takes another Ctrl-C to stop this.
  ASSIGN_OR_RETURN(const Proof proof, Prove(task, *start, std::move(reduced), Stop()));
  return Store(task,
               {WithRepro(task, *start, proof), proof.verification.value_or(Verification()).compiled,
                Disclosure(proof.repro.subject)},
               Blobs(proof.repro.subject));
}

}  // namespace matchstick
