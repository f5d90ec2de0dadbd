#include "minifier/cli/program.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "minifier/capture/events.h"
#include "minifier/capture/ranks.h"
#include "minifier/case/world.h"
#include "minifier/checks/check.h"
#include "re2/re2.h"
#include "support/machine.h"

namespace matchstick {
namespace {

// Time for a stuck process to write down where it is.
constexpr double kReportGraceSeconds = 3;

int Timeout(const Options& options) { return options.timeout > 0 ? options.timeout : kDefaultTimeout; }

// Our variable of that name, or else PyTorch's.
std::string Inherited(const std::string& name) {
  return GetEnv(("REPRO_" + name).c_str(), GetEnv(("TORCHDYNAMO_REPRO_" + name).c_str()));
}

void Merge(const Conclusion& one, Conclusion& all) {
  if (one.eager_failure) {
    all.eager_failure = one.eager_failure;
    all.compiled_type = one.compiled_type;
  }
  all.kept |= one.kept;
  all.level = one.level;
  all.graphs += one.graphs;
  AddCoverage(one.coverage, all.coverage);
}

// One process may have left in the compile cache what made another fail.
std::vector<Case> GraphsOfAll(const std::vector<Path>& processes) {
  constexpr size_t kMostProcesses = 16;
  std::vector<Case> graphs;
  for (const Path& folder :
       processes.size() > 1 && processes.size() <= kMostProcesses ? processes : std::vector<Path>()) {
    for (auto& [id, graph] : ReadEvents({folder}).value_or(Events()).graphs) {
      if (graph.lowers == 0) graphs.push_back(std::move(graph.subject));
    }
  }
  return graphs;
}

std::map<std::string, std::vector<RankRecord>> RanksByJob(const RunFolder& out, bool calls) {
  std::map<std::string, std::vector<RankRecord>> jobs;
  for (const Path& folder : ListFolder(out.processes())) {
    if (std::optional<RankRecord> record = ReadRank({folder}, calls)) jobs[record->job].push_back(*std::move(record));
  }
  for (auto& [job, records] : jobs) std::ranges::sort(records, {}, &RankRecord::rank);
  return jobs;
}

// Each rank leaves a file named for itself and the world's size as soon as its interpreter starts.
std::string MissingRanks(const RunFolder& out) {
  std::set<int> started;
  int size = 0;
  for (const Path& file : ListFolder(out.started())) {
    if (int rank = 0; RE2::FullMatch(file.filename().string(), R"((\d{1,6})_of_(\d{1,6}))", &rank, &size))
      started.insert(rank);
  }
  RemoveTree(out.started());
  std::vector<int> missing;
  for (int rank = 0; rank < size; ++rank) {
    if (!started.contains(rank)) missing.push_back(rank);
  }
  if (missing.empty()) return "";
  return absl::StrCat(RanksText(missing, size), " never started under this command, so only the others were watched. ",
                      "To watch other nodes, launch them from this command, or set REPRO_AFTER=auto there.");
}

struct Failed {
  Conclusion conclusion;
  Path folder;
};

// The first failure goes first. Of the others, only those stay that are neither the same nor merely its consequence.
absl::Status KeepDistinct(std::vector<Failed>& failed) {
  const auto follows = [](const Failed& one) { return LostItsPeer(one.conclusion.failure.value_or(Failure())); };
  std::ranges::sort(failed, {}, [&](const Failed& one) { return std::pair(follows(one), one.conclusion.time); });
  std::vector<Failed> distinct;
  std::vector<std::vector<int>> ranks;
  for (Failed& one : failed) {
    const Conclusion& own = one.conclusion;
    const auto same = std::ranges::find_if(distinct, [&](const Failed& other) {
      const std::optional<Failure>& theirs = other.conclusion.failure;
      return own.rank.size > 1 && own.failure && theirs && Fingerprint(*own.failure) == Fingerprint(*theirs);
    });
    if (same != distinct.end()) ranks[same - distinct.begin()].push_back(own.rank.rank);
    if (same != distinct.end() || (!distinct.empty() && own.rank.size > 1 && (follows(one) || own.waits))) {
      RemoveTree(one.folder);
      continue;
    }
    ranks.push_back({own.rank.rank});
    distinct.push_back(std::move(one));
  }
  failed = std::move(distinct);
  for (size_t i = 0; i < failed.size(); ++i) {
    if (ranks[i].size() < 2) continue;
    const RunFolder folder = {failed[i].folder};
    ASSIGN_OR_RETURN(Capture capture, LoadCapture(folder));
    if (capture.failure) capture.failure->ranks = RanksText(ranks[i], failed[i].conclusion.rank.size);
    RETURN_IF_ERROR(SaveCapture(capture, folder, folder.data()));
  }
  return absl::OkStatus();
}

}  // namespace

Command ProgramCommand(const Options& options, const RunFolder& out) {
  Command command = {.words = options.inputs, .memory_limit = options.memory_limit};
  const std::string after = options.after.empty() ? Inherited("AFTER") : options.after;
  command.environment["REPRO_AFTER"] = after.empty() ? "auto" : after;
  command.environment["REPRO_LEVEL"] = options.accuracy ? "4" : Inherited("LEVEL");
  if (options.pytorch.no_accuracy && Inherited("LEVEL") == "4") command.environment["REPRO_LEVEL"] = "";
  if (options.pytorch.only_forward) command.environment["TORCHDYNAMO_REPRO_FORWARD_ONLY"] = "1";
  // PyTorch's own minifier would compile everything twice, and raise errors of its own.
  command.environment["TORCHDYNAMO_REPRO_AFTER"] = "";
  for (const std::string& name : options.watched)
    command.environment["REPRO_" + absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"-", "_"}})] = "1";
  if (options.check_from > 0) command.environment["REPRO_CHECK_FROM"] = absl::StrCat(options.check_from);
  if (options.check_every > 0) command.environment["REPRO_CHECK_EVERY"] = absl::StrCat(options.check_every);
  command.environment["MATCHSTICK_RERUN"] = "";
  command.environment["MATCHSTICK_PROCESSES"] = std::filesystem::absolute(out.processes());
  command.environment["MATCHSTICK_MEMORY_LIMIT"] = absl::StrCat(options.memory_limit);
  command.environment["MATCHSTICK_TIMEOUT"] = absl::StrCat(Timeout(options));
  return command;
}

absl::StatusOr<ProgramEnding> RunProgram(const Command& command, const Options& options, const RunFolder& out) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> program, Process::Start(command));
  const Stop stop;
  double next_comparison = 0;
  // A process may be on another node, whose clock is not ours. So each compile or call is timed from when it is seen.
  std::map<Path, std::pair<double, double>> seen;
  // Ctrl-C reaches the program too, which gets a while to end by itself.
  for (absl::Time patience = absl::InfiniteFuture(); absl::Now() < patience;) {
    if (const std::optional<int> status = program->Wait(absl::Milliseconds(200))) return ProgramEnding{*status};
    if (stop.interrupted()) patience = std::min(patience, absl::Now() + absl::Seconds(10));
    for (const Path& folder : ListFolder(out.processes())) {
      const ProcessState state = ReadState({folder});
      auto& [since, noticed] = seen[folder];
      if (std::exchange(since, state.since) != state.since) noticed = MonotonicSeconds();
      if (state.phase != ProcessState::Phase::kIdle && state.ending == ProcessState::Ending::kNone &&
          MonotonicSeconds() - noticed > Timeout(options) + kReportGraceSeconds) {
        Console().Say(
            absl::StrCat("stopping the program: one compile or compiled call has taken over ", Timeout(options), " s"));
        return ProgramEnding{SIGKILL, folder};
      }
    }
    if (MonotonicSeconds() < next_comparison) continue;
    next_comparison = MonotonicSeconds() + kReportGraceSeconds;
    if (std::ranges::any_of(RanksByJob(out, /*calls=*/false), [](const auto& job) { return Mismatched(job.second); })) {
      Console().Say("stopping the program: its ranks have called different collectives, and would wait for ever");
      return ProgramEnding{SIGKILL};
    }
  }
  return absl::CancelledError("interrupted");
}

absl::StatusOr<Conclusion> GatherCases(const Options& options, const RunFolder& out, const ProgramEnding& ending) {
  Conclusion all;
  std::vector<Failed> failed;
  if (const std::string missing = MissingRanks(out); !missing.empty()) Console().Say(missing);
  if (const absl::StatusOr<std::string> why = ReadFile(out.processes() / "unwatchable"); why.ok()) {
    RemoveTree(out.processes());
    return absl::FailedPreconditionError(*why);
  }
  // Whatever ranks that have parted meet afterwards is a consequence.
  for (const auto& [job, records] : RanksByJob(out, /*calls=*/true)) {
    const std::optional<Capture> capture = CaptureDivergence(records);
    if (!capture) continue;
    RemoveTree(out.processes());
    RETURN_IF_ERROR(SaveCapture(*capture, out, out.data()));
    return Conclusion{.failure = capture->failure, .kept = true};
  }
  const std::vector<Case> graphs = GraphsOfAll(ListFolder(out.processes()));
  for (const Path& folder : ListFolder(out.processes())) {
    // The others were stopped along with the stuck one, through no fault of theirs.
    const bool innocent =
        !ending.stuck.empty() && folder != ending.stuck && ReadState({folder}).ending == ProcessState::Ending::kNone;
    if (ListFolder(folder).empty()) {
      RemoveTree(out.processes());
      return absl::ResourceExhaustedError(
          "the case could not be written, as the program says above. Mend that and run again.");
    }
    if (innocent || !Exists(RunFolder{folder}.events())) {
      RemoveTree(folder);
      continue;
    }
    ASSIGN_OR_RETURN(const Conclusion one,
                     Conclude({folder}, folder == ending.stuck ? Timeout(options) : 0, !options.test.empty(), graphs));
    Merge(one, all);
    if (one.kept) failed.push_back({one, folder});
    if (!one.graph_launchers.empty() && !one.failure) {
      Console().Say(absl::StrCat("wrote ", Count(std::ssize(one.graph_launchers), "launcher"), ", one a graph, in ",
                                 folder.string()));
    }
  }
  RETURN_IF_ERROR(KeepDistinct(failed));
  for (size_t i = 1; i < failed.size(); ++i) {
    const std::string ranks = failed[i].conclusion.failure.value_or(Failure()).ranks;
    Console().Say(absl::StrCat("another process failed too", ranks.empty() ? "" : " (" + ranks + ")",
                               "; to minify that: python ", ShellWord(RunFolder{failed[i].folder}.launcher())));
  }
  std::error_code not_empty;
  if (!failed.empty()) {
    const Path& first = failed[0].folder;
    all.failure = failed[0].conclusion.failure;
    for (const Path& entry : ListFolder(first)) RETURN_IF_ERROR(Move(entry, out.path / entry.filename()));
    std::filesystem::remove(first, not_empty);
  }
  std::filesystem::remove(out.processes(), not_empty);
  return all;
}

}  // namespace matchstick
