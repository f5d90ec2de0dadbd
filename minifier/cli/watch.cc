// Outlives a program that runs under REPRO_AFTER, however that ends, to clean up after it or to offer its launcher.
#include <algorithm>
#include <csignal>
#include <iostream>
#include <limits>

#include "absl/strings/str_cat.h"
#include "minifier/capture/ranks.h"
#include "minifier/cli/commands.h"
#include "minifier/emit/summary.h"
#include "minifier/pipeline/phases.h"
#include "minifier/report/report.h"
#include "support/machine.h"

namespace matchstick {
namespace {

void Offer(const RunFolder& folder, const std::string& standing) {
  Console().Say(absl::StrCat(standing, " To minify it:\n\n    python ", ShellWord(folder.launcher()), "\n"));
}

absl::Status CheckAndOffer(const RunFolder& folder, const Options& options) {
  Console().Say("checking that the captured case fails the same way (Ctrl-C skips this)");
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenRun> run, OpenRun::Open(folder, options));
  ASSIGN_OR_RETURN(const Replay replay, Reproduce(run->task(), /*guess=*/false, Stop()));
  if (!replay.start) {
    Console().Say(absl::StrCat(ExplainNoReplay(run->task(), replay), " The capture is in ", folder.path.string(), "."));
    return absl::OkStatus();
  }
  // The variant that failed goes first.
  const Case& failing = replay.start->step.subject;
  ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
  std::stable_partition(capture.variants.begin(), capture.variants.end(),
                        [&](const Case& subject) { return subject.variant == failing.variant; });
  capture.variants[0].attempts = failing.attempts;
  RETURN_IF_ERROR(SaveCapture(capture, folder, folder.data()));
  // The launcher need not replay it again. The user's own code may be mended by then, and nothing would show that.
  if (!HasUsersCode(failing)) {
    ASSIGN_OR_RETURN(const std::string installation, InstallationOf(run->task(), Stop()));
    RETURN_IF_ERROR(run->journal->Vouch(installation));
  }
  Offer(folder, absl::StrCat("it does, as ", failing.variant.label, " (", SizeText(failing), ")."));
  return absl::OkStatus();
}

// The ranks of a job meet in a folder beside their own, which several nodes may share. Returns "" to the first rank
// that claims the failure, and to the others which that was.
std::string Claim(const Path& job, const Failure& failure, const RunFolder& folder) {
  const Path claim = job / Fingerprint(failure);
  std::error_code error;
  std::filesystem::create_directories(job, error);
  std::filesystem::create_directory_symlink(folder.path, claim, error);
  return error == std::errc::file_exists ? std::filesystem::read_symlink(claim, error).string() : "";
}

// Each rank adds its record, and compares it with those that are there. The last one clears up.
absl::Status CompareRanks(const Path& job, const RankRecord& own, const RunFolder& folder) {
  RETURN_IF_ERROR(MakeFolder(job));
  RETURN_IF_ERROR(SaveRank(own, job / absl::StrCat(own.rank, ".json")));
  std::vector<Path> files = ListFolder(job);
  std::erase_if(files, [](const Path& file) { return file.extension() != ".json"; });
  const bool last = std::ssize(files) == own.size;
  std::vector<RankRecord> records;
  // Of a large job, all ranks but the last read only a few, so that the work does not grow with its square.
  for (size_t i = 0; i < (last ? files.size() : std::min<size_t>(files.size(), kMostRealRanks)); ++i) {
    if (auto record = LoadRank(files[i]); record.ok() && record->rank != own.rank)
      records.push_back(*std::move(record));
  }
  records.push_back(own);
  std::ranges::sort(records, {}, &RankRecord::rank);
  const RunFolder apart = {folder.path.string() + "_ranks"};
  const std::optional<Capture> capture = CaptureDivergence(records);
  if (capture && capture->failure && Claim(job, *capture->failure, apart).empty()) {
    RETURN_IF_ERROR(SaveCapture(*capture, apart, apart.data()));
    Console().Say(Describe(*capture->failure));
    Offer(apart, "this is the cause of any other failure of these ranks.");
  }
  if (last) RemoveTree(job);
  return absl::OkStatus();
}

// The other ranks would wait while the case was checked, so it is offered as it is.
absl::Status ConcludeRank(const RunFolder& folder, const Conclusion& conclusion,
                          const std::optional<RankRecord>& record) {
  const Path job = folder.path.parent_path() / ("job_" + conclusion.rank.job);
  if (const std::optional<Failure>& failure = conclusion.failure) {
    const std::string first = conclusion.rank.job.empty() ? "" : Claim(job, *failure, folder);
    if (!first.empty() || LostItsPeer(*failure)) {
      RemoveTree(folder.path);
      Console().Say(first.empty() ? "another rank has gone, so look for the failure there"
                                  : "this rank fails in the same way as the one in " + first);
    } else {
      Console().Say(Describe(*failure));
      Offer(folder, "the captured case has not been checked, since the other ranks would have to wait.");
    }
  }
  if (record) return CompareRanks(job, *record, folder);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> WatchCommand(const Options& options) {
  // The program holds the other end of stdin, and closes it or dies.
  for (const int signal : {SIGHUP, SIGQUIT}) std::signal(signal, SIG_IGN);
  {
    // Keeps `matchstick minify` from concluding a capture that is still being written.
    const absl::StatusOr<FolderLock> lock = FolderLock::Acquire(options.inputs[0]);
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  }
  if (!Exists(RunFolder{options.inputs[0]}.events())) return 0;  // The program could not write, and has said so.
  std::error_code error;
  const Path here = std::filesystem::proximate(options.inputs[0], error);
  const RunFolder folder = {error ? Path(options.inputs[0]) : here};
  const std::optional<RankRecord> record = ReadRank(folder, /*calls=*/true);
  ASSIGN_OR_RETURN(const Conclusion conclusion, Conclude(folder));
  const bool among_ranks = conclusion.rank.size > 1;
  if (among_ranks) Console().SetRank(conclusion.rank.rank);
  if (among_ranks && conclusion.level != 1) RETURN_IF_ERROR(ConcludeRank(folder, conclusion, record));
  std::filesystem::remove(folder.path.parent_path(), error);

  if (!conclusion.graph_launchers.empty()) {
    Console().Say(absl::StrCat("wrote ", Count(std::ssize(conclusion.graph_launchers), "launcher"),
                               ", one a graph, in ", folder.path.string()));
  }
  if (conclusion.eager_failure)
    Console().Say(NotTheCompilers(*conclusion.eager_failure, conclusion.compiled_type, /*may_rerun=*/false));
  if (conclusion.profile)
    Console().Say("what the compiler cost this run:" + ProfileText(*conclusion.profile, folder.path));
  if (!conclusion.failure) {
    const Asked asked = {.accuracy = conclusion.level == 4, .non_finite = GetEnv("REPRO_NON_FINITE") == "1"};
    if ((asked.accuracy || asked.non_finite) && conclusion.coverage.graphs > 0)
      Console().Say("no compiler failure was found." + DescribeCoverage(conclusion.coverage, asked));
    return 0;
  }
  if (conclusion.level == 1) return MinifyFolder(folder, options, conclusion);
  if (among_ranks) return 0;
  Console().Say(Describe(*conclusion.failure));
  // Whoever stopped a program that hung does not want to wait as long again.
  const absl::Status checked = conclusion.waits ? absl::CancelledError("") : CheckAndOffer(folder, options);
  if (!checked.ok() && !absl::IsCancelled(checked)) return checked;
  if (!checked.ok()) Offer(folder, "the captured case has not been checked.");
  return 0;
}

}  // namespace matchstick
