// The first phase: finds a case that fails as the program did, and fixes the rules that the search keeps to.

#include "minifier/pipeline/phases.h"
#include "minifier/reductions/cut.h"
#include "support/status_macros.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr int kFewestOpsToGuess = 24;
constexpr int kAttemptsOfARareFailure = 20;
constexpr double kSecondsForARareFailure = 60;

// Whether it was --test or --check-str that turned a trial down.
bool Rejected(const Rules& rules, const Trial& trial) {
  return trial.verdict == Verdict::kPasses && !trial.caveats.empty() && (rules.test || !rules.check_text.empty());
}

bool FaultsLate(const Capture& capture) { return capture.failure && IsLateGpuFault(*capture.failure); }

// From here on only this failure counts, and trials get an allowance to suit the one that showed it.
Start StartAt(const Task& task, Rules rules, Step step, const Failure& reference) {
  constexpr double kLeastSeconds = 120;
  constexpr double kSlowdown = 10;
  const int64_t given = task.options.memory_limit;
  const int64_t share = given > 0 ? given : rules.memory_bytes / task.session.jobs;
  rules.reference = reference;
  rules.least = Match::kSame;
  rules.reach = step.trial.reach;
  rules.seconds = std::min(rules.seconds, std::max(kLeastSeconds, kSlowdown * step.trial.seconds));
  rules.memory_bytes = std::min(rules.memory_bytes, std::max(share, 2 * step.trial.failure.peak_bytes));
  return {std::move(step), std::move(rules)};
}

// A failure that does not show within the margins may need the whole of its limit. `rules` then gives them up.
absl::StatusOr<Trial> TryWhole(Session& session, const Case& subject, const Stop& stop, Rules& rules,
                               bool afresh = false) {
  const TrialOracle oracle(session, rules, stop);
  ASSIGN_OR_RETURN(Trial trial, afresh ? oracle.Retry(subject) : oracle.Try(subject));
  const bool decided = trial.verdict == Verdict::kSame || trial.verdict == Verdict::kInvalid;
  if (decided || !PolicyFor(subject, rules.reference).costly()) return trial;
  Rules exact = rules;
  exact.margins = false;
  ASSIGN_OR_RETURN(trial, TrialOracle(session, exact, stop).Retry(subject));
  if (trial.verdict == Verdict::kSame) rules = std::move(exact);
  return trial;
}

// With zeros for inputs, and no settings but the compiler's configs.
Case Plainest(Case subject, const Failure& failure, const Path& data) {
  for (const char* name : {"settings", "zero-inputs"}) {
    const auto reduction = std::ranges::find(Reductions(), std::string_view(name), &Reduction::name);
    const Edits edits = reduction->propose({subject, failure, data, PolicyFor(subject, failure)});
    if (!edits.empty()) subject = edits.back()(subject).value_or(subject);
  }
  return subject;
}

absl::StatusOr<std::optional<Winner>> TryGuesses(const Task& task, const Oracle& oracle, Case subject) {
  if (!task.capture.failure || PolicyFor(subject, task.capture.failure).measures ||
      CountOps(subject.graph) < kFewestOpsToGuess)
    return std::nullopt;
  RETURN_IF_ERROR(oracle.Observe(subject));
  const Failure& failure = *task.capture.failure;
  Edits guesses = Guesses(subject, failure);
  // Where the compiler has named the very nodes, the first guess may well be the whole answer.
  if (!failure.nodes.empty() && !guesses.empty() && task.options.skipped.empty()) {
    guesses.insert(guesses.begin(), [&, first = guesses[0]](const Case& base) -> std::optional<Case> {
      const std::optional<Case> part = first(base);
      return part && CountOps(part->graph) == 1 ? std::optional(Plainest(*part, failure, task.folder().data()))
                                                : std::nullopt;
    });
  }
  return FirstWinner(oracle, subject, guesses, task.session.jobs);
}

// Cuts a variant down to its focus. Recorded values are seldom needed there, and so seeded ones are tried first. Where
// details get no trials of their own, that try has plain layouts and settings too.
absl::StatusOr<std::optional<Step>> TryFocus(const Task& task, const Oracle& oracle, Case subject) {
  RETURN_IF_ERROR(oracle.Observe(subject));
  const std::optional<Case> focused = Focused(std::move(subject));
  if (!focused) return std::nullopt;
  Case plain = *focused;
  const auto apply = [&](Edits (*propose)(const Problem&)) {
    const Edits edits = propose({plain, Failure(), task.folder().data()});
    if (!edits.empty()) plain = edits[0](plain).value_or(plain);  // The boldest.
  };
  apply(SeedValues);
  if (PolicyFor(plain, task.capture.failure).coarse) {
    apply(PlainLayouts);
    apply(PlainSurroundings);
  }
  Edits edits = {[&](const Case& /*base*/) { return plain; }};
  edits.emplace_back([](const Case& base) { return base; });
  ASSIGN_OR_RETURN(std::optional<Winner> winner, FirstWinner(oracle, *focused, edits, /*jobs=*/1));
  return winner ? std::optional(std::move(winner->step)) : std::nullopt;
}

}  // namespace

absl::StatusOr<Replay> Reproduce(const Task& task, bool guess, const Stop& stop) {
  const std::vector<Case>& variants = task.capture.variants;
  Replay replay;
  if (variants.empty()) return replay;
  Rules rules = task.options.rules;
  rules.reference = task.capture.failure;
  const auto found = [&](const Case& whole, const Step& step) {
    replay.start = StartAt(task, rules, step, step.trial.failure);
    replay.start->size_before = SizeOf(whole);
    replay.start->whole = whole;
    return replay;
  };
  RETURN_IF_ERROR(task.session.runner.Prepare(guess ? task.session.jobs : 1));
  // The likeliest graph may be there more than once, with different calls. Small parts of each cost less than the
  // whole.
  for (const Case& variant : variants) {
    if (!guess || variant.graph != variants[0].graph || variant.warm || variant.world.real || !variant.focus.empty())
      break;
    ASSIGN_OR_RETURN(const std::optional<Winner> winner,
                     TryGuesses(task, TrialOracle(task.session, rules, stop), variant));
    if (winner) return found(variant, winner->step);
  }
  bool first = true;
  if (!variants[0].focus.empty()) replay.first.verdict = Verdict::kPasses;
  for (const Case& variant : variants) {
    if (!variant.focus.empty()) {
      ASSIGN_OR_RETURN(const std::optional<Step> step, TryFocus(task, TrialOracle(task.session, rules, stop), variant));
      if (step) return found(variant, *step);
      continue;
    }
    ASSIGN_OR_RETURN(const Trial trial, TryWhole(task.session, variant, stop, rules));
    // What a fake group's collectives return can make a sound program fail. Then only real ranks can tell.
    const bool retried = variant.world.real && replay.first.verdict == Verdict::kInvalid;
    if (std::exchange(first, false) || retried) replay.first = trial;
    if (trial.verdict == Verdict::kSame) return found(variant, {variant, trial});
    if (trial.verdict == Verdict::kInvalid && rules.reference && rules.reference->check->worse_than_raising) {
      Case catching = variant;
      catching.catches = true;
      ASSIGN_OR_RETURN(const Trial caught, TryWhole(task.session, catching, stop, rules));
      if (caught.verdict == Verdict::kSame) return found(catching, {catching, caught});
    }
    // Another form of a program that is itself at fault would only hide that.
    const bool real_follows =
        std::any_of(&variant + 1, variants.data() + variants.size(), [](const Case& next) { return next.world.real; });
    if ((FailsUncompiled(task.capture, replay) && !real_follows) || LacksGpu(replay.first.failure)) return replay;
  }
  if (!rules.reference || replay.first.verdict != Verdict::kPasses || Rejected(rules, replay.first) ||
      PolicyFor(variants[0], rules.reference).waits() || PolicyFor(variants[0], rules.reference).measures ||
      IsWholeScript(variants[0]) || FaultsLate(task.capture)) {
    return replay;
  }
  Case looped = variants[0];
  looped.attempts = static_cast<int>(
      std::min<double>(kAttemptsOfARareFailure, kSecondsForARareFailure / std::max(replay.first.seconds, 1.0)));
  if (looped.attempts < 2) return replay;
  replay.attempts = looped.attempts;
  task.session.observer.Say(absl::StrCat("no replay has failed so far. In case the failure is rare, one is repeated ",
                                         looped.attempts, " times, which takes at most about a minute"));
  ASSIGN_OR_RETURN(const Trial trial, TryWhole(task.session, looped, stop, rules));
  return trial.verdict == Verdict::kSame ? found(variants[0], {looped, trial}) : replay;
}

absl::StatusOr<std::string> InstallationOf(const Task& task, const Stop& stop) {
  const Rules& rules = task.options.rules;
  return task.session.Installation({.seconds = rules.seconds, .memory_bytes = rules.memory_bytes}, stop);
}

absl::StatusOr<std::optional<Start>> Resume(const Task& task, const Stop& stop) {
  Session& session = task.session;
  std::optional<Journal::Best> best = session.journal.best();
  if (best && CheckData(best->subject, task.folder().data()).ok()) {
    task.options.adapt(best->subject);
    RETURN_IF_ERROR(session.runner.Prepare(session.jobs));
    Rules rules = task.options.rules;
    rules.reference = best->reference;
    rules.least = Match::kSame;
    ASSIGN_OR_RETURN(const Trial trial, TryWhole(session, best->subject, stop, rules, /*afresh=*/true));
    if (trial.verdict == Verdict::kSame) {
      session.observer.Say("resuming from " + SizeText(best->subject));
      Start start = StartAt(task, rules, {best->subject, trial}, rules.test ? trial.failure : best->reference);
      start.size_before = best->ops_before;
      return start;
    }
    // That says nothing about the case, and is no reason to give up the way that led to it.
    if (trial.verdict == Verdict::kToolError || trial.verdict == Verdict::kTimedOut ||
        trial.failure.type == "SIGKILL" || trial.failure.type == "SIGTERM") {
      return absl::UnavailableError(
          absl::StrCat("the best case so far was killed, or ran out of time, when it was replayed. ",
                       "Run the same command again, or to start over remove ", task.folder().journal().string(), "."));
    }
  }
  if (!session.journal.vouched().empty()) {
    RETURN_IF_ERROR(session.runner.Prepare(session.jobs));
    ASSIGN_OR_RETURN(const std::string installation, InstallationOf(task, stop));
    if (installation == session.journal.vouched()) return std::nullopt;
  }
  // Verdicts from before may be about another PyTorch.
  if (session.journal.trials() > 0) RETURN_IF_ERROR(session.journal.Restart());
  return std::nullopt;
}

bool FailsUncompiled(const Capture& capture, const Replay& replay) {
  const Failure& eager = replay.first.failure;
  if (replay.start || replay.first.verdict != Verdict::kInvalid || LacksGpu(eager)) return false;
  if (!capture.failure) return true;
  const Failure& compiled = *capture.failure;
  // The whole call was seen to run uncompiled before its source was recorded.
  if (capture.variants[0].source_level || compiled.stage == Stage::kDynamo) return false;
  if (Exhausts(compiled) || Exhausts(eager) || compiled.check->worse_than_raising) return eager.check == compiled.check;
  // Otherwise the fault may be the replay's own, such as a name that could not be extracted.
  const Names replays_own = {"NameError", "AttributeError", "SyntaxError", "ImportError", "ModuleNotFoundError"};
  return !replays_own.contains(eager.type) && !compiled.check->asserted &&
         (!compiled.compiling || eager.type == compiled.type);
}

std::string ExplainNoReplay(const Task& task, const Replay& replay) {
  const Capture& capture = task.capture;
  const std::string caveats =
      capture.caveats.empty() ? "" : absl::StrCat(" ", absl::StrJoin(capture.caveats, ". "), ".");
  const std::string rerun = task.options.may_rerun ? " --rerun would reduce the program itself." : "";
  if (capture.variants.empty()) return absl::StrCat("the failure could not be turned into a case.", caveats, rerun);
  const Failure& found = replay.first.failure;
  if (replay.first.verdict == Verdict::kInvalid && LacksGpu(found)) {
    return absl::StrCat(
        "the case needs a GPU that this machine lacks (", found.message.substr(0, found.message.find(". ")),
        "). Run this where there is one, add --cpu to try the case on the CPU, or, for a failure while ",
        "compiling, add --simulate-gpu sm_90.");
  }
  const bool passes = replay.first.verdict == Verdict::kPasses;
  const bool at_run_time = capture.failure && !capture.failure->compiling;
  if (passes && capture.failure && capture.failure->check->performance) {
    return capture.failure->tentative
               ? "no replay bears that out."
               : absl::StrCat("the program's graph does not cost as much when it is replayed by itself.", caveats);
  }
  if (passes && at_run_time && !task.options.simulated_gpu.empty() && !task.options.just_failed)
    return "the case fails when its kernels run, which they do not on a simulated GPU. Minify it on a real one.";
  if (passes && task.options.just_failed && FaultsLate(capture)) {
    return absl::StrCat(
        "a GPU reports such a fault some time after the kernel that has it, and none of the graphs that ",
        "were in flight fails by itself.", caveats, " Run the program with CUDA_LAUNCH_BLOCKING=1",
        task.options.may_rerun ? ", or add --rerun, which does that." : ".");
  }
  if (task.options.moved_to_cpu && passes)
    return "the case does not fail on the CPU. Run this without --cpu, on a machine with a GPU.";
  if (FailsUncompiled(capture, replay))
    return Exhausts(found) ? found.check->excuse(capture.variants[0])
                           : NotTheCompilers(found, capture.failure.value_or(found).type, task.options.may_rerun);
  if (Rejected(task.options.rules, replay.first)) {
    return absl::StrCat(task.options.rules.test ? "your test" : "--check-str",
                        " rejects the case before any reduction: ", replay.first.caveats.back(),
                        ". It must accept that one.");
  }
  switch (replay.first.verdict) {
    case Verdict::kPasses:
      if (task.options.just_failed) {
        return absl::StrCat(
            "the program failed, but no replay of that call does. It needs more of the program than the call",
            replay.attempts == 0 ? ""
                                 : absl::StrCat(", or is too rare to show in ", Count(replay.attempts, "more attempt")),
            ".", caveats,
            capture.cache_hits == 0
                ? ""
                : " Its code came from the compile cache, so try the program with an empty TORCHINDUCTOR_CACHE_DIR.",
            rerun);
      }
      return absl::StrCat("the case does not fail when it is replayed on torch ", task.session.runner.torch_version(),
                          " (it was captured on ", capture.torch,
                          "). If the program still fails, capture it again with `matchstick run`.", caveats);
    case Verdict::kOther:
      return absl::StrCat("the replay fails in another way: ", Describe(found), ".", caveats, rerun);
    case Verdict::kInvalid:
      return absl::StrCat("the replay cannot run: ", found.type, ": ", found.message, ".", caveats, rerun);
    case Verdict::kTimedOut:
      return "the replay does not finish in time. Raise --timeout.";
    default:
      return absl::StrCat("the replay kills its worker: ", absl::StrJoin(replay.first.caveats, " "));
  }
}

std::string NotTheCompilers(const Failure& eager, const std::string& compiled_type, bool may_rerun) {
  const std::string cause =
      absl::StrCat("the failing call fails uncompiled too (", eager.type, ": ", eager.message, ")");
  // Dynamo's TorchRuntimeError is a RuntimeError, and so meets the same handlers.
  if (compiled_type.ends_with(eager.type))
    return cause + ", so this is not the compiler's fault. Make it work without torch.compile first.";
  return absl::StrCat(cause, ". Compiled it raises ", compiled_type,
                      ", which is the compiler's fault only if your program handles the ", eager.type, ".",
                      may_rerun ? " --rerun would settle that." : "");
}

}  // namespace matchstick
