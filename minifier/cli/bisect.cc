// Bisects a run's repro, or a script on its own, and adds the findings to the result.
#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "minifier/bisect/bisection.h"
#include "minifier/bisect/versions.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/pytorch_minifier.h"
#include "minifier/report/report.h"

namespace matchstick {
namespace {

// A switch can make a compile endless, and that should cost far less than a hang's default limit.
constexpr double kTrialSeconds = 600;
constexpr int64_t kLargestScript = int64_t{64} << 20;

// Returns whether a boundary was found.
absl::StatusOr<bool> CompareVersions(Session& session, const VersionTrials& trials, std::vector<Version> versions,
                                     const Suspect& suspect, Bisection& bisection) {
  Findings& findings = bisection.findings;
  if (versions.empty() || findings.ladder.size() < 2) return false;
  const std::string own = session.runner.torch_version();
  std::erase_if(versions, [&](const Version& version) {
    return version.python.empty() && version.number == own.substr(0, own.find('+'));
  });
  versions.push_back({own, Python()});
  if (!bisection.failure) {
    findings.summary += ". No other version was tried, since the script does not record how it should fail";
    return false;
  }
  const ReproRecord record = suspect.record.value_or(ReproRecord{*bisection.failure});
  const auto try_on = [&](const Version& version) -> absl::StatusOr<NamedVerdict> {
    if (version.python != Python()) return trials.Try(version, suspect.job, record);
    const NamedVerdict& known =
        findings.ladder[0].verdict == Verdict::kPasses ? findings.ladder.back() : findings.ladder[0];
    return NamedVerdict{own, known.verdict, known.detail};
  };
  const absl::StatusOr<std::string> answer = BisectVersions(versions, try_on, findings);
  if (!absl::IsCancelled(answer.status())) RETURN_IF_ERROR(answer.status());
  absl::StrAppend(&findings.summary, "; ", answer.value_or("the versions were not all tried"));
  const auto has = [&](Verdict verdict) {
    return std::ranges::count(findings.versions, verdict, &NamedVerdict::verdict) > 0;
  };
  return has(Verdict::kPasses) && has(Verdict::kSame);
}

absl::StatusOr<int> BisectAndReport(Session& session, Suspect suspect, Result result, const RunFolder& folder,
                                    const Options& options) {
  if (suspect.record && suspect.record->failure.type == kAcceptedByTest) {
    return absl::InvalidArgumentError("this repro was minified with --test, and records no failure to bisect.");
  }
  const double start = session.SecondsTo();
  const Stop stop(Budget(options));
  suspect.job.seconds = options.timeout > 0 ? FreshJob(options).seconds : kTrialSeconds;
  suspect.job.memory_bytes =
      options.memory_limit > 0 ? options.memory_limit : FreshJob(options).memory_bytes / session.jobs;
  RETURN_IF_ERROR(session.runner.Prepare(session.jobs));
  const VersionTrials trials = {Python(), session.runner.NewFolder(), stop, session.observer, session.jobs};
  std::vector<Version> versions;
  for (const std::string& python : options.pythons) {
    ASSIGN_OR_RETURN(versions.emplace_back(), trials.Identify(python));
  }
  for (const std::string& release : options.releases) versions.push_back({release});

  ASSIGN_OR_RETURN(Bisection bisection, Bisect(suspect, session, stop));
  ASSIGN_OR_RETURN(const bool dated, CompareVersions(session, trials, versions, suspect, bisection));
  // Findings that are whole are not given up for less.
  if (stop.Check().ok() || !result.bisection) result.bisection = bisection.findings;
  if (!result.failure) result.failure = bisection.failure;
  if (result.torch.empty()) {
    result.torch = session.runner.torch_version();
    result.summary = "bisected as it was given";
    if (bisection.ending == Bisection::Ending::kNoFailure) result.status = Result::Status::kNoFailure;
  }
  if (!options.simulated_gpu.empty()) result.simulated_gpu = options.simulated_gpu;
  result.trials = session.journal.trials();
  result.seconds = session.SecondsTo();
  RETURN_IF_ERROR(WriteReports(result, folder));

  std::cout << "\n" << FindingsText(bisection.findings) << std::endl;
  for (const std::string& caveat : bisection.caveats) Console().Say("note: " + caveat);
  const bool nothing = bisection.ending == Bisection::Ending::kNoFailure;
  const int status = bisection.ending == Bisection::Ending::kNamed || dated ? 0 : nothing ? kNoFailure : kNoRepro;
  return Console().Finish(
      status, absl::StrCat(bisection.findings.summary, ". Bisected in ", std::round(result.seconds - start), " s",
                           OnSimulatedGpu(options.simulated_gpu), ": ", folder.report().string()));
}

absl::StatusOr<int> BisectScript(const Path& path, const Options& options) {
  Suspect suspect = {.job = {.home = std::filesystem::absolute(path).parent_path()}};
  ASSIGN_OR_RETURN(suspect.job.script, ReadFile(path, kLargestScript + 1));
  if (std::ssize(suspect.job.script) > kLargestScript) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), " is over ", BytesText(kLargestScript), ". Pass a repro.py."));
  }
  const absl::StatusOr<ReproRecord> record = ReadRecord(suspect.job.script, path);
  if (!absl::IsInvalidArgument(record.status())) {
    ASSIGN_OR_RETURN(suspect.record, record);
    RETURN_IF_ERROR(CheckSimulable(options, record->failure));
  }
  const RunFolder out = {NewFolderFor(options, "bisect")};
  // The same command again resumes from its journal.
  if (ReadFile(out.repro()).value_or("") != suspect.job.script) RETURN_IF_ERROR(ClaimFolder(out.path));
  ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Acquire(out.path));
  if (!Exists(out.repro())) RETURN_IF_ERROR(WriteFile(out.repro(), suspect.job.script));
  ASSIGN_OR_RETURN(const std::unique_ptr<Journal> journal, Journal::Open(out.journal()));
  // A script of the user's own may import the modules beside it.
  suspect.job.imports_from_home = !suspect.record;
  Sandbox sandbox({.python = Python(), .hosts = Hosts(options), .inherits = !suspect.record}, out.scratch(), Console());
  Session session(sandbox, *journal, Console(), JobsFor(options, Capture()));
  return BisectAndReport(session, suspect, ReadResult(out).value_or(Result{.repro = suspect.job.script}), out, options);
}

}  // namespace

absl::StatusOr<int> BisectRun(OpenRun& run, const Options& options) {
  ASSIGN_OR_RETURN(const Result result, ReadResult(run.folder));
  Suspect suspect = SuspectOf(result, run.capture, run.journal->best());
  suspect.job.home = run.folder.path;
  ASSIGN_OR_RETURN(suspect.record, ReadRecord(result.repro, run.folder.repro()));
  std::set<std::string> blobs;
  for (const Path& file : ListFolder(run.folder.data())) blobs.insert(file.stem());
  absl::StatusOr<int> status = BisectAndReport(run.session, suspect, result, run.folder, options);
  PruneData(run.folder, run.capture, blobs);  // Those of the yardstick.
  return status;
}

absl::StatusOr<int> BisectCommand(const Options& options) {
  if (const auto file = FindPyTorchFile(options.inputs[0])) return RunCommand(ImportOptions(options, *file));
  const Path input = options.inputs[0];
  const bool launcher = input.filename() == RunFolder().launcher();
  const bool in_its_run = input.filename() == RunFolder().repro() && Exists(RunFolder{input.parent_path()}.capture());
  if (input.extension() == ".py" && !launcher && !in_its_run) return BisectScript(input, options);
  if (const RunFolder earlier = {input}; Exists(earlier.repro()) && !Exists(earlier.launcher())) {
    Options again = options;
    if (again.out.empty()) again.out = input;
    return BisectScript(earlier.repro(), again);
  }
  ASSIGN_OR_RETURN(const RunFolder folder, OutputFolderFor(options));
  if (!HasVerifiedRepro(folder)) return MinifyFolder(folder, options);
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenRun> run, OpenRun::Open(folder, options));
  return BisectRun(*run, options);
}

}  // namespace matchstick
