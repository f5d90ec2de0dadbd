#include "minifier/cli/open_run.h"

#include <algorithm>
#include <utility>

#include "minifier/bisect/versions.h"
#include "minifier/capture/digests.h"
#include "minifier/case/devices.h"
#include "minifier/case/variables.h"
#include "minifier/checks/performance.h"
#include "minifier/cli/console.h"
#include "minifier/cli/pytorch_minifier.h"
#include "support/machine.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

// Each trial may use more than the limit that it is meant to run into.
int64_t BytesOfLimit(const Case& subject) { return subject.memory_limit + subject.memory_limit / 2; }

int64_t BytesOnAGpu(const Case& subject) {
  // Beside its inputs a trial holds copies of them, activations, gradients and a float64 reference.
  constexpr int64_t kTimesTheInputs = 8;
  return subject.limits_gpu ? BytesOfLimit(subject) : kTimesTheInputs * BytesOnGpus(subject);
}

std::vector<Gpu> GpusFor(const Case& subject) {
  const std::set<int> used = GpusOf(subject);
  return used.empty() ? std::vector<Gpu>() : WithRoom(VisibleGpus(), BytesOnAGpu(subject), *used.rbegin() + 1);
}

Interpreter InterpreterFor(const Capture& capture, const Options& given) {
  if (capture.variants.empty()) return {.python = Python(), .hosts = Hosts(given)};
  const Case& first = capture.variants[0];
  const bool other_backend = first.compiler == "through_export" || FindOption(first.options, "backend");
  return {.python = Python(),
          .environment = first.environment,
          .uses_inductor = given.bisect || (!other_backend && given.test.empty()),
          .hosts = Hosts(given, static_cast<int>(GpusOf(first).size())),
          .gpus = Hosts(given).empty() ? GpusFor(first) : std::vector<Gpu>()};
}

MinifyOptions MinifyOptionsFor(const Options& options, const Capture& capture, const RunFolder& folder,
                               Runner& runner) {
  const bool on_host = capture.variants.empty() || GpusOf(capture.variants[0]).empty();
  return {.rules = {.seconds = FreshJob(options).seconds,
                    .memory_bytes = FreshJob(options).memory_bytes,
                    .home = folder.path,
                    .check_text = options.pytorch.check_text,
                    .test = ShellTest(options.test, runner)},
          .memory_limit = on_host ? options.memory_limit : 0,
          .budget = Budget(options),
          .may_rerun = MayRerun(options),
          .moved_to_cpu = options.cpu,
          .simulated_gpu = options.simulated_gpu,
          .skipped = options.skipped_reductions,
          .adapt = [flags = options.pytorch, folder](Case& subject) { ApplyFlags(flags, folder.data(), subject); }};
}

}  // namespace

std::string Python() { return GetEnv("MATCHSTICK_PYTHON", "python3"); }

Job FreshJob(const Options& options) {
  // A script's first compile also pays for imports and for probing the C++ compiler.
  constexpr double kStartSeconds = 120;
  // This machine's memory says nothing of another host's, where the scheduler's own limit holds.
  constexpr int64_t kNoLimit = int64_t{1} << 50;
  return {.seconds = kStartSeconds + (options.timeout > 0 ? options.timeout : kDefaultTimeout),
          .memory_bytes = Hosts(options).empty() ? AvailableMemory() / 5 * 4 : kNoLimit};
}

int JobsFor(const Options& options, const Capture& capture) {
  constexpr int kMostDefaultJobs = 8;
  constexpr int64_t kWorkerBytes = int64_t{2} << 30;
  if (options.jobs > 0) return options.jobs;
  if (const std::vector<std::string> hosts = Hosts(options); !hosts.empty()) return static_cast<int>(hosts.size());
  const Case& first = capture.variants.empty() ? Case() : capture.variants[0];
  if (PolicyFor(first, capture.failure).alone) return 1;
  int64_t room = AvailableMemory() / std::max(kWorkerBytes, BytesOfLimit(first));
  if (!GpusOf(first).empty())
    room = std::min<int64_t>(AvailableMemory() / kWorkerBytes, TrialsThatFit(GpusFor(first), BytesOnAGpu(first)));
  return static_cast<int>(std::clamp<int64_t>(room, 1, std::min(AvailableCores(), kMostDefaultJobs)));
}

absl::Duration Budget(const Options& options) {
  return options.budget > 0 ? absl::Seconds(options.budget) : absl::InfiniteDuration();
}

absl::Status CheckSimulable(const Options& options, const Failure& failure) {
  if (options.simulated_gpu.empty() || !failure.check->asserted) return absl::OkStatus();
  if (failure.check->performance)
    return absl::InvalidArgumentError(
        "a simulated GPU runs no kernels, so nothing can be measured. Leave out --simulate-gpu.");
  return absl::InvalidArgumentError(absl::StrCat(
      "this is a ", failure.check->noun, ", and a simulated GPU computes no values. Leave out --simulate-gpu."));
}

absl::StatusOr<Capture> LoadFitted(const RunFolder& folder, const Options& options) {
  RETURN_IF_ERROR(BorrowSavedData(options.pytorch, folder));
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
  // `run` has only just written them. The search's own files count too, since a file that exists is not written again.
  if (options.command != "run") RETURN_IF_ERROR(CheckDigests(folder.data(), [](const std::string&) { return true; }));
  if (options.pytorch.no_accuracy && capture.failure && capture.failure->diverges()) capture.failure.reset();
  if (capture.failure) RETURN_IF_ERROR(CheckSimulable(options, *capture.failure));
  for (Case& variant : capture.variants) {
    Arm({options.timeout, options.memory_limit, options.accuracy, AvailableMemory()}, capture.failure, variant);
    if (options.cpu) MoveToCpu(variant);
    ApplyFlags(options.pytorch, folder.data(), variant);
  }
  if (options.after == "aot" || options.after == "dynamo") {
    std::stable_partition(capture.variants.begin(), capture.variants.end(), [&](const Case& subject) {
      return (subject.variant.form == Variant::Form::kAtenGraph) == (options.after == "aot");
    });
  }
  return capture;
}

std::unique_ptr<Sandbox> SandboxAhead(const RunFolder& folder, const Options& options) {
  if (JobsFor(options, Capture()) < 2 || options.watched.contains("performance") || !Hosts(options).empty())
    return nullptr;
  Interpreter guess = {.python = Python(), .gpus = VisibleGpus()};
  for (const std::string& name : ShellSettings()) {
    if (IsRecordedVariable(name)) guess.environment[name] = GetEnv(name.c_str());
  }
  auto sandbox = std::make_unique<Sandbox>(guess, folder.scratch(), Console());
  return sandbox->ImportAhead().ok() ? std::move(sandbox) : nullptr;
}

absl::StatusOr<std::unique_ptr<OpenRun>> OpenRun::Open(const RunFolder& folder, const Options& options,
                                                       std::unique_ptr<Sandbox> ahead) {
  ASSIGN_OR_RETURN(FolderLock lock, FolderLock::Acquire(folder.path));
  ASSIGN_OR_RETURN(Capture capture, LoadFitted(folder, options));
  ASSIGN_OR_RETURN(std::unique_ptr<Journal> journal, Journal::Open(folder.journal()));
  const Interpreter interpreter = InterpreterFor(capture, options);
  if (ahead == nullptr || !ahead->Serves(interpreter)) {
    ahead.reset();  // It has the scratch folder.
    ahead = std::make_unique<Sandbox>(interpreter, folder.scratch(), Console());
  }
  return std::make_unique<OpenRun>(std::move(lock), folder, options, std::move(capture), std::move(journal),
                                   std::move(ahead));
}

absl::Status OpenRun::StartBaseline(const Options& options, const Stop& stop) {
  if (!ComparesVersions(options) || std::ranges::none_of(capture.variants, NeedsBaseline)) return absl::OkStatus();
  const VersionTrials trials = {Python(), sandbox.NewFolder(), stop, Console()};
  ASSIGN_OR_RETURN(const Version version,
                   options.pythons.empty() ? Version{options.releases[0]} : trials.Identify(options.pythons[0]));
  ASSIGN_OR_RETURN(Interpreter guest, trials.InterpreterOf(version));
  if (guest.python.empty())
    return absl::NotFoundError(
        absl::StrCat("pip cannot install torch ", version.number, ", as it says above. Name another release."));
  Console().Say("comparing with torch " + version.number);
  guest.environment.insert(capture.variants[0].environment.begin(), capture.variants[0].environment.end());
  session.baseline = &baseline_.emplace(guest, sandbox.NewFolder(), Console());
  return session.baseline->Prepare(session.jobs);
}

void OpenRun::StopBaseline() {
  session.baseline = nullptr;
  baseline_.reset();
}

OpenRun::OpenRun(FolderLock lock, const RunFolder& folder, const Options& options, Capture loaded,
                 std::unique_ptr<Journal> opened, std::unique_ptr<Sandbox> started)
    : lock_(std::move(lock)),
      sandbox_(std::move(started)),
      folder(folder),
      capture(std::move(loaded)),
      journal(std::move(opened)),
      sandbox(*sandbox_),
      session(sandbox, *journal, Console(), JobsFor(options, capture)),
      minify(MinifyOptionsFor(options, capture, folder, sandbox)) {}

}  // namespace matchstick
