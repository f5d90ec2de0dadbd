#include "minifier/cli/open_run.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "minifier/capture/conclude.h"
#include "minifier/case/devices.h"
#include "minifier/checks/repro.h"
#include "minifier/cli/console.h"
#include "minifier/cli/hosts.h"
#include "minifier/emit/emit_script.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kMostDefaultJobs = 8;
constexpr int kFewestOpsToGuess = 24;
constexpr int kAttemptsOfARareFailure = 20;

Interpreter InterpreterFor(const Capture& capture, const Options& given) {
  if (capture.roads.empty()) return {.python = Python(), .hosts = Hosts(given)};
  const Case& road = capture.roads[0];
  const bool other_backend =
      road.compiler == "through_export" || std::any_of(road.options.begin(), road.options.end(),
                                                       [](const Keyword& option) { return option.name == "backend"; });
  return {.python = Python(),
          .environment = road.environment,
          .uses_inductor = given.bisect || (!other_backend && given.test.empty()),
          .hosts = Hosts(given),
          .gpus = GpusOf(road).empty() || !Hosts(given).empty() ? std::vector<Gpu>() : VisibleGpus()};
}

// Whether it was --test or --check-str that turned a trial down.
bool Rejected(const Options& options, const Trial& trial) {
  return trial.verdict == Verdict::kPasses && !trial.caveats.empty() &&
         !(options.test.empty() && options.pytorch.check_text.empty());
}

}  // namespace

void ApplyOptions(const Options& options, const RunFolder& folder, Capture& capture) {
  if (options.pytorch.no_accuracy && capture.failure && capture.failure->kind == Failure::Kind::kAccuracy) {
    capture.failure.reset();
  }
  const bool oom = capture.failure && capture.failure->kind == Failure::Kind::kOom;
  const bool on_host = oom && capture.failure->type != "OutOfMemoryError";
  for (Case& road : capture.roads) {
    if (options.cpu) MoveToCpu(road);
    ApplyFlags(options.pytorch, folder.data(), road);
    if (options.accuracy && !capture.failure) road.aspect = HasBackward(road) ? Aspect::kGradients : Aspect::kOutputs;
    if (options.timeout > 0 && (road.time_limit > 0 || !capture.failure)) road.time_limit = options.timeout;
    if (options.memory_limit > 0 && (oom || !capture.failure)) road.memory_limit = options.memory_limit;
    // The program ran into the machine's own limit. Half of that shows the same, and leaves the machine standing.
    if (on_host && road.memory_limit == 0) road.memory_limit = AvailableMemory() >> 31 << 30;
  }
  if (options.after == "aot" || options.after == "dynamo") {
    std::stable_partition(capture.roads.begin(), capture.roads.end(), [&](const Case& road) {
      return absl::StrContains(road.road, "ATen") == (options.after == "aot");
    });
  }
}

std::string Python() {
  const char* python = std::getenv("MATCHSTICK_PYTHON");
  return python != nullptr ? python : "python3";
}

std::string SizeText(const Case& subject) { return Count(SizeOf(subject), SizeUnit(subject)); }

absl::StatusOr<RunFolder> FindRunFolder(const Path& input) {
  const std::string next = ". Pass a run folder or its minifier_launcher.py; `matchstick run` makes one.";
  if (!Exists(input)) return absl::NotFoundError(absl::StrCat(input.string(), " does not exist", next));
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(input, ignored);
  const RunFolder folder = {is_folder ? input : input.has_parent_path() ? input.parent_path() : "."};
  if (!Exists(folder.capture()) && Exists(folder.events())) {
    ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Acquire(folder.path));
    RETURN_IF_ERROR(Conclude(folder).status());
  }
  if (!Exists(folder.capture()) && !Exists(folder.launcher())) {
    return absl::NotFoundError(absl::StrCat(input.string(), " holds no captured failure", next));
  }
  return folder;
}

absl::Status ClaimFolder(const Path& folder) {
  const RunFolder run = {folder};
  for (const Path& path : {run.capture(), run.launcher(), run.repro(), run.result(), run.report(), run.page(),
                           run.journal(), run.data(), run.scratch(), run.others(), run.processes()}) {
    if (!Exists(path)) continue;
    return absl::AlreadyExistsError(
        absl::StrCat(path.string(), " exists, and is never overwritten. Choose another --out",
                     Exists(run.capture()) ? ", or resume with `matchstick minify " + ShellWord(folder) + "`." : "."));
  }
  return MakeFolder(folder);
}

absl::StatusOr<std::unique_ptr<Workbench>> Workbench::Open(const RunFolder& folder, const Options& options) {
  ASSIGN_OR_RETURN(FolderLock lock, FolderLock::Acquire(folder.path));
  RETURN_IF_ERROR(BorrowSavedData(options.pytorch, folder));
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
  ASSIGN_OR_RETURN(std::unique_ptr<Journal> journal, Journal::Open(folder.journal()));
  ApplyOptions(options, folder, capture);
  return std::unique_ptr<Workbench>(
      new Workbench(folder, options, std::move(lock), std::move(capture), std::move(journal)));
}

Workbench::Workbench(const RunFolder& folder, const Options& options, FolderLock lock, Capture capture_read,
                     std::unique_ptr<Journal> journal_read)
    : lock_(std::move(lock)),
      folder(folder),
      options(options),
      jobs(JobsFor(options, capture_read)),
      capture(std::move(capture_read)),
      journal(std::move(journal_read)),
      sandbox(InterpreterFor(capture, options), folder.scratch()),
      oracle([this](const Job& job) { return sandbox.Run(job, stop); }, *journal,
             {.reference = capture.failure,
              .seconds = FreshJob(options).seconds,
              .memory_bytes = FreshJob(options).memory_bytes,
              .home = folder.path,
              .check_text = options.pytorch.check_text,
              .test = ShellTest(options.test, sandbox, stop)}) {}

int JobsFor(const Options& options, const Capture& capture) {
  if (options.jobs > 0) return options.jobs;
  if (const std::vector<std::string> hosts = Hosts(options); !hosts.empty()) return static_cast<int>(hosts.size());
  // Each trial may use as much as the limit that it is meant to run into.
  constexpr int64_t kWorkerBytes = int64_t{2} << 30;
  const int64_t limit = capture.roads.empty() ? 0 : capture.roads[0].memory_limit;
  int64_t room = AvailableMemory() / std::max(kWorkerBytes, limit + limit / 2);
  if (!capture.roads.empty() && !GpusOf(capture.roads[0]).empty()) {
    // Beside its inputs a trial holds copies of them, activations, gradients and a float64 reference.
    constexpr int64_t kTimesTheInputs = 8;
    const Case& road = capture.roads[0];
    const int64_t bytes =
        road.limits_gpu ? (limit > 0 ? limit + limit / 2 : INT64_MAX / 2) : kTimesTheInputs * BytesOnGpus(road);
    room = std::min<int64_t>(AvailableMemory() / kWorkerBytes, TrialsThatFit(VisibleGpus(), bytes));
  }
  return static_cast<int>(std::clamp<int64_t>(room, 1, std::min(AvailableCores(), kMostDefaultJobs)));
}

absl::StatusOr<RunFolder> OutputFolderFor(const Options& options) {
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(options.inputs[0]));
  std::error_code missing;
  if (options.out.empty() || std::filesystem::equivalent(options.out, folder.path, missing)) return folder;
  const RunFolder out = {options.out};
  RETURN_IF_ERROR(BorrowSavedData(options.pytorch, folder));
  ASSIGN_OR_RETURN(const Capture capture, LoadCapture(folder));
  // The same command again resumes its own copy.
  if (const absl::StatusOr<Capture> copy = LoadCapture(out); !copy.ok() || copy->roads != capture.roads) {
    RETURN_IF_ERROR(ClaimFolder(out.path));
    RETURN_IF_ERROR(SaveCapture(capture, out, folder.data()));
  }
  return out;
}

Path NewDebugFolder(const std::string& prefix) {
  const char* root = std::getenv("TORCH_COMPILE_DEBUG_DIR");
  return Path(root != nullptr ? root : "") / "matchstick_debug" /
         absl::StrCat(prefix, absl::FormatTime("_%Y%m%d_%H%M%S_", absl::Now(), absl::LocalTimeZone()), getpid());
}

Job FreshJob(const Options& options) {
  // A script's first compile also pays for imports and for probing the C++ compiler.
  constexpr double kStartSeconds = 120;
  // This machine's memory says nothing of another host's, where the scheduler's own limit holds.
  constexpr int64_t kNoLimit = int64_t{1} << 50;
  return {.seconds = kStartSeconds + (options.timeout > 0 ? options.timeout : kDefaultTimeout),
          .memory_bytes = Hosts(options).empty() ? AvailableMemory() / 5 * 4 : kNoLimit};
}

std::string NotTheCompilers(const Failure& eager) {
  return absl::StrCat("the program fails uncompiled too (", eager.type, ": ", eager.message,
                      "), so this is not the compiler's fault. Make it work without torch.compile first.");
}

void Workbench::FixSignature(const Failure& reference, const Trial& trial) {
  constexpr double kLeastSeconds = 120;
  constexpr double kSlowdown = 10;
  TrialOracle::Rules& rules = oracle.rules();
  rules.reference = reference;
  rules.strict = true;
  rules.stop_at_build = trial.before_build && reference.compiling && reference.kind != Failure::Kind::kHang;
  rules.seconds = std::min(rules.seconds, std::max(kLeastSeconds, kSlowdown * trial.seconds));
  const bool limits_host = options.memory_limit > 0 && (capture.roads.empty() || GpusOf(capture.roads[0]).empty());
  const int64_t share = limits_host ? options.memory_limit : rules.memory_bytes / jobs;
  rules.memory_bytes = std::min(rules.memory_bytes, std::max(share, 2 * trial.failure.peak_bytes));
}

absl::StatusOr<std::optional<Step>> Workbench::TryGuesses(Case road) {
  if (!capture.failure || CountOps(road.graph) < kFewestOpsToGuess) return std::nullopt;
  RETURN_IF_ERROR(oracle.Observe(road));
  ASSIGN_OR_RETURN(const std::optional<Winner> winner,
                   FirstWinner(oracle, road, Guesses(road, *capture.failure), jobs));
  return winner ? std::optional(winner->step) : std::nullopt;
}

absl::StatusOr<std::optional<Step>> Workbench::TryWhole(Case road, Trial& whole) {
  ASSIGN_OR_RETURN(whole, oracle.Retry(road));
  if (whole.verdict != Verdict::kSame && whole.verdict != Verdict::kInvalid &&
      road.time_limit + road.memory_limit > 0) {
    oracle.rules().margins = false;
    ASSIGN_OR_RETURN(whole, oracle.Retry(road));
    oracle.rules().margins = whole.verdict != Verdict::kSame;
  }
  if (whole.verdict != Verdict::kSame) return std::nullopt;
  return Step{std::move(road), whole};
}

absl::StatusOr<Workbench::Replay> Workbench::Reproduce(bool guess) {
  Replay replay;
  std::vector<Case> roads = capture.roads;
  if (roads.empty()) return replay;
  RETURN_IF_ERROR(sandbox.Prepare(guess ? jobs : 1));
  // The likeliest graph may be there more than once, with different calls. Small parts of each cost less than the
  // whole.
  for (size_t i = 0; guess && !replay.step && i < roads.size() && roads[i].graph == roads[0].graph && !roads[i].warm;
       ++i) {
    ASSIGN_OR_RETURN(replay.step, TryGuesses(roads[i]));
    replay.road = i;
  }
  Trial later;
  for (size_t i = 0; !replay.step && i < roads.size(); ++i) {
    ASSIGN_OR_RETURN(replay.step, TryWhole(roads[i], i == 0 ? replay.first : later));
    replay.road = i;
    // Another form of a program that is itself at fault would only hide that.
    if (FailsUncompiled(replay) || (!replay.step && LacksGpu(replay.first.failure))) return replay;
  }
  if (!replay.step && capture.failure && replay.first.verdict == Verdict::kPasses && roads[0].time_limit == 0 &&
      !Rejected(options, replay.first)) {
    replay.road = 0;
    roads[0].attempts = kAttemptsOfARareFailure;
    ASSIGN_OR_RETURN(replay.step, TryWhole(roads[0], later));
  }
  if (replay.step) FixSignature(replay.step->trial.failure, replay.step->trial);
  return replay;
}

bool Workbench::FailsUncompiled(const Replay& replay) const {
  if (replay.step || replay.first.verdict != Verdict::kInvalid || LacksGpu(replay.first.failure)) return false;
  if (!capture.failure) return true;
  // The whole call was seen to run uncompiled before its source was recorded.
  if (capture.roads[0].source_level || capture.failure->stage == "dynamo") return false;
  // Otherwise the fault may be the replay's own, such as a name that could not be carried.
  const Failure& eager = replay.first.failure;
  const Failure& compiled = *capture.failure;
  const bool replay_at_fault = eager.type == "NameError" || eager.type == "AttributeError" ||
                               eager.type == "SyntaxError" || eager.type == "ImportError" ||
                               eager.type == "ModuleNotFoundError";
  if (compiled.kind == Failure::Kind::kOom || compiled.kind == Failure::Kind::kHang) return eager.kind == compiled.kind;
  return !replay_at_fault && eager.kind != Failure::Kind::kOom && eager.kind != Failure::Kind::kHang &&
         compiled.kind != Failure::Kind::kAccuracy && (!compiled.compiling || eager.type == compiled.type);
}

std::string Workbench::Explain(const Replay& replay) const {
  const std::string caveats =
      capture.caveats.empty() ? "" : absl::StrCat(" ", absl::StrJoin(capture.caveats, ". "), ".");
  if (capture.roads.empty()) return "the failure could not be turned into a case." + caveats;
  const Failure& found = replay.first.failure;
  const Case& road = capture.roads[0];
  if (replay.first.verdict == Verdict::kInvalid && LacksGpu(found)) {
    return absl::StrCat("the case needs a GPU that this machine lacks (",
                        found.message.substr(0, found.message.find(". ")),
                        "). Run this where there is one, or add --cpu to try the case on the CPU.");
  }
  if (options.cpu && replay.first.verdict == Verdict::kPasses)
    return "the case does not fail on the CPU. Run this without --cpu, on a machine with a GPU.";
  if (FailsUncompiled(replay)) {
    if (found.kind == Failure::Kind::kOom) {
      return absl::StrCat("eager runs out of memory too",
                          road.memory_limit > 0 ? " under " + BytesText(road.memory_limit) : "",
                          ", so this is not the compiler's fault. Raise --memory-limit, or shrink the program.");
    }
    if (found.kind == Failure::Kind::kHang) {
      return absl::StrCat("eager takes over ", road.time_limit,
                          " s too, so this is not the compiler's fault. Raise --timeout.");
    }
    return NotTheCompilers(found);
  }
  if (Rejected(options, replay.first)) {
    return absl::StrCat(options.test.empty() ? "--check-str" : "your test",
                        " rejects the case before any reduction: ", replay.first.caveats.back(),
                        ". It must accept that one.");
  }
  switch (replay.first.verdict) {
    case Verdict::kPasses:
      return absl::StrCat("the case does not fail when it is replayed on torch ", sandbox.torch_version(),
                          " (it was captured on ", capture.torch,
                          "). If the program still fails, capture it again with ", "`matchstick run`.", caveats);
    case Verdict::kOther:
      return absl::StrCat("the replay fails in another way: ", Describe(found), ".", caveats);
    case Verdict::kInvalid:
      return absl::StrCat("the replay cannot run: ", found.type, ": ", found.message, ".", caveats);
    case Verdict::kTimedOut:
      return "the replay does not finish in time. Raise --timeout.";
    default:
      return absl::StrCat("the replay kills its worker: ", absl::StrJoin(replay.first.caveats, " "));
  }
}

}  // namespace matchstick
