// Makes one case of what the program's processes have left.
#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "minifier/capture/ranks.h"
#include "minifier/case/world.h"
#include "minifier/checks/check.h"
#include "minifier/cli/program.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

void Merge(const Conclusion& one, Conclusion& all) {
  if (one.eager_failure) {
    all.eager_failure = one.eager_failure;
    all.compiled_type = one.compiled_type;
  }
  if (one.profile && (!all.profile || LeavesDoubt(*one.profile))) all.profile = one.profile;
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
  const auto follows = [](const Failed& one) {
    const Failure failure = one.conclusion.failure.value_or(Failure());
    return LostItsPeer(failure) || (one.conclusion.stopped && one.conclusion.rank.size > 1);
  };
  std::ranges::sort(failed, {}, [&](const Failed& one) {
    const std::optional<Profile>& profile = one.conclusion.profile;
    const bool tentative = one.conclusion.failure.value_or(Failure()).tentative;
    const double order = profile && !profile->findings.empty() ? -profile->findings[0].share : one.conclusion.time;
    return std::tuple(profile.has_value(), tentative, follows(one), order);
  });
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
                     Conclude({folder}, folder == ending.stuck ? Timeout(options) : 0, !options.test.empty(), graphs,
                              {options.thresholds, ComparesVersions(options)}));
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
    all.findings = failed[0].conclusion.profile;
    for (const Path& entry : ListFolder(first)) RETURN_IF_ERROR(Move(entry, out.path / entry.filename()));
    std::filesystem::remove(first, not_empty);
  }
  std::filesystem::remove(out.processes(), not_empty);
  return all;
}

}  // namespace matchstick
