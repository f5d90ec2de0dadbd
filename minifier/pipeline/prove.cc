// The third phase: writes the best case as a repro, and verifies it, or else the last earlier one that holds.

#include "minifier/case/devices.h"
#include "minifier/case/values.h"
#include "minifier/emit/summary.h"
#include "minifier/pipeline/phases.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kFurtherInterpreters = 2;

class Prover {
 public:
  Prover(const Task& task, const Start& start, Reduced reduced, const Stop& stop)
      : task_(task),
        start_(start),
        stop_(stop),
        oracle_(task.session, Building(start.rules), stop),
        search_(SearchFrom(task, start, oracle_, std::move(reduced.steps))),
        proof_{{{}, reduced.rate, reduced.finished, reduced.minimal}} {}

  absl::StatusOr<Proof> Run() {
    proof_.repro = Publish(search_.best());
    proof_.reduced.steps = search_.steps();
    // The repro is on disk before the wait, so that a second Ctrl-C loses nothing. An earlier one stays until then.
    if (!Exists(task_.folder().repro())) RETURN_IF_ERROR(WriteFile(task_.folder().repro(), proof_.repro.text));
    const absl::Status status = Establish();
    task_.session.observer.SetTask("");
    if (!absl::IsCancelled(status)) RETURN_IF_ERROR(status);
    return proof_;
  }

 private:
  static Rules Building(Rules rules) {
    rules.reach = Reach::kAll;
    return rules;
  }

  bool verified() const { return proof_.verification && proof_.verification->verified(); }

  Repro Publish(const Step& step, const Lines& more = {}) const {
    Repro repro = {step.subject, step.trial.failure};
    ForgetObservations(repro.subject);
    InlineSmallStorages(repro.subject, task_.folder().data());
    Failure& failure = repro.failure;
    if (const std::optional<Failure>& original = task_.capture.failure) {
      failure.blamed = original->blamed;
      failure.onset = original->onset;
      failure.ranks = original->ranks;
      failure.remarks = original->remarks;
      if (failure.check->asserted) failure.stage = original->stage;
    }
    Lines remarks = more;
    Append(remarks, failure.remarks);
    if (const auto& original = task_.capture.failure; original && !repro.subject.world.others.empty())
      remarks.push_back("In the program, " + original->message + ".");
    if (proof_.reduced.rate) remarks.push_back(RateText(*proof_.reduced.rate));
    if (failure.check->publish != nullptr) Append(remarks, failure.check->publish(failure, repro.subject));
    if (std::string nature = failure.check->describe(failure).nature; !nature.empty())
      remarks.push_back(std::move(nature));
    const auto on_gpu = [](const Case& subject) { return !GpusOf(subject).empty(); };
    if (!on_gpu(step.subject) && (task_.options.moved_to_cpu || std::ranges::any_of(task_.capture.variants, on_gpu))) {
      remarks.emplace_back("It does not need a GPU.");
    }
    if (on_gpu(step.subject) && !task_.options.simulated_gpu.empty()) {
      remarks.push_back(absl::StrCat("It was tried only on a simulated GPU (", task_.options.simulated_gpu,
                                     "), for which kernels are compiled but never run."));
    }
    for (const std::string& caveat : step.trial.caveats) remarks.push_back("Note: " + caveat + ".");
    repro.text = EmitRepro(repro.subject, failure, task_.session.runner.torch_version(), remarks);
    return repro;
  }

  // Verifies the last of the first `count` steps. One that holds is the proof from then on, whatever follows.
  absl::StatusOr<bool> Holds(size_t count, const Lines& remarks = {}) {
    Session& session = task_.session;
    Repro repro = Publish(search_.steps()[count - 1], remarks);
    Job job = {.script = repro.text,
               .seconds = task_.options.rules.seconds,
               .memory_bytes = task_.options.rules.memory_bytes,
               .home = session.runner.NewFolder(),
               .confined = NeedsConfining(repro.subject),
               .ours_alone = !HasUsersCode(repro.subject)};
    for (const Setting& setting : repro.subject.settings) job.settings.insert(setting.name());
    RETURN_IF_ERROR(MakeFolder(job.home / "data"));
    for (const std::string& blob : Blobs(repro.subject)) {
      RETURN_IF_ERROR(LinkOrCopy(BlobPath(task_.folder().data(), blob), BlobPath(job.home / "data", blob)));
    }
    session.observer.SetTask("");
    session.observer.Say(absl::StrCat("verifying ", SizeText(repro.subject), " in a fresh interpreter"));
    ASSIGN_OR_RETURN(
        const Verification verification,
        Verify(session.runner, job, {repro.failure, repro.subject.time_limit}, session.jobs, stop_, start_.rules.test));
    // That says nothing about the repro, and is no reason to go back to a larger one.
    if (verification.verdict == Verdict::kToolError) {
      return absl::UnavailableError(absl::StrCat("each time that it is verified, the repro ", verification.finding(),
                                                 ". Run the same command again, where nothing kills its processes."));
    }
    if (verification.verified() || !proof_.verification) {
      proof_.reduced.steps.assign(search_.steps().begin(), search_.steps().begin() + static_cast<int64_t>(count));
      proof_.repro = std::move(repro);
      proof_.verification = verification;
    }
    return verification.verified();
  }

  absl::StatusOr<bool> BestHolds(const Lines& remarks = {}) { return Holds(search_.steps().size(), remarks); }

  // Forks share a hash seed and their addresses, so only new interpreters show that a failure depends on those.
  absl::Status TryOtherInterpreters() {
    const bool passes = proof_.verification && proof_.verification->verdict == Verdict::kPasses && !start_.rules.test;
    if (!passes || PolicyFor(proof_.repro.subject, proof_.repro.failure).waits()) return absl::OkStatus();
    for (int run = 0; run < kFurtherInterpreters && !verified(); ++run) {
      RETURN_IF_ERROR(BestHolds({"It passes in some interpreters. Try other values of PYTHONHASHSEED."}).status());
    }
    return absl::OkStatus();
  }

  // Trials are forks, and those of a hang are cut short, so the last steps of a search may not hold in a fresh
  // interpreter. Bisects for the last one that does.
  absl::Status BackOff() {
    proof_.reduced.finished = proof_.reduced.minimal = false;
    size_t holds = 0;
    for (size_t fails = search_.steps().size(); fails - holds > 1;) {
      const size_t middle = (holds + fails) / 2;
      ASSIGN_OR_RETURN(const bool held, Holds(middle));
      (held ? holds : fails) = middle;
    }
    if (holds == 0) return absl::OkStatus();
    // An early step still has stray ops and recorded values. It loses them if it is verified without.
    const Edit trim = KeepLinesOf(search_.best().subject);
    RETURN_IF_ERROR(search_.Rewind(holds));
    RETURN_IF_ERROR(search_.Apply({trim}).status());
    const Edits seeds = SeedValues({search_.best().subject, search_.best().trial.failure, task_.folder().data()});
    RETURN_IF_ERROR(search_.Apply(seeds).status());
    ASSIGN_OR_RETURN(const bool trimmed, search_.steps().size() > holds ? BestHolds() : true);
    return trimmed ? absl::OkStatus() : search_.Rewind(holds);
  }

  absl::Status Establish() {
    absl::Status looked;
    RETURN_IF_ERROR(
        RunInOrder(proof_.reduced.finished ? 2 : 1, task_.session.jobs, [&](size_t index) -> absl::StatusOr<bool> {
          if (index == 0) RETURN_IF_ERROR(BestHolds().status());
          if (index == 1) looked = LookForSecondBug(task_, start_, search_.best().subject, oracle_, stop_);
          return false;
        }));
    if (!looked.ok())
      task_.session.observer.Say(absl::StrCat("the look for a second bug is unfinished: ", looked.message()));
    if (!verified() && !proof_.reduced.rate) {
      RETURN_IF_ERROR(SteadyForRepro(task_, search_, proof_.reduced.rate));
      // A flaky failure's repro now has a loop, and takes the first one's place even if it does not hold either.
      if (proof_.reduced.rate) proof_ = {proof_.reduced, Publish(search_.best())};
      RETURN_IF_ERROR(proof_.reduced.rate ? BestHolds().status() : TryOtherInterpreters());
    }
    if (!proof_.verification || verified()) return absl::OkStatus();
    task_.session.observer.Say(
        absl::StrCat("that repro ", proof_.verification->finding(), "; going back to a larger one"));
    return BackOff();
  }

  const Task& task_;
  const Start& start_;
  const Stop stop_;
  const TrialOracle oracle_;
  Search search_;
  Proof proof_;
};

}  // namespace

absl::StatusOr<Proof> Prove(const Task& task, const Start& start, Reduced reduced, const Stop& stop) {
  return Prover(task, start, std::move(reduced), stop).Run();
}

}  // namespace matchstick
