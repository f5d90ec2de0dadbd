// Runs the program, finds a workaround for its failure, and runs it again with that, until it passes or nothing helps.
#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/bisect/bisection.h"
#include "minifier/bisect/workaround.h"
#include "minifier/cli/program.h"
#include "minifier/cli/stored_fixes.h"
#include "minifier/report/wording.h"
#include "support/machine.h"

namespace matchstick {
namespace {

// A failure, as far as it can be told from the next one.
struct Met {
  Failure failure;
  std::set<std::pair<std::string, int>> lines;
};

bool IsStillThere(const Met& earlier, const Met& now) {
  const auto shared = [&](const auto& line) { return earlier.lines.contains(line); };
  return Resembles(earlier.failure, now.failure) && std::ranges::all_of(now.lines, shared);
}

// Without a repro, nothing but the program itself can try a workaround.
std::vector<Workaround> WorkaroundsOf(const Result& result, const std::vector<SourceLine>& lines) {
  std::vector<Workaround> all;
  if (const std::optional<Findings>& findings = result.bisection) {
    if (findings->workaround) all = {*findings->workaround};
    all.insert(all.end(), findings->alternatives.begin(), findings->alternatives.end());
    return all;
  }
  for (const Proposal& proposal : Proposals({.lines = lines})) {
    if (proposal.needs_whole) all.push_back(proposal.workaround);
  }
  return all;
}

class Fixer {
 public:
  Fixer(Options options, Path out, Path file, StoredFixes earlier)
      : options_(std::move(options)), out_(std::move(out)), file_(std::move(file)), earlier_(std::move(earlier)) {}

  absl::StatusOr<int> Run() {
    for (int round = 1;; ++round) {
      const RunFolder folder = {out_ / absl::StrCat("round_", round)};
      Console().Say(absl::StrCat("round ", round, ": running the program",
                                 count() == 0 ? "" : " with " + Count(count(), "workaround")));
      ASSIGN_OR_RETURN(const RunEnding ending, RunAndMinify(RoundOptions(folder, /*last=*/round > options_.rounds)));
      RETURN_IF_ERROR(stop_.Check());
      if (ending.status != kVerifiedRepro && ending.status != kNoRepro) return Conclude(ending);
      const absl::StatusOr<Result> result = ReadResult(folder);
      ASSIGN_OR_RETURN(const bool added,
                       result.ok() ? Add(*result, folder, /*may_add=*/round <= options_.rounds) : false);
      if (added) continue;
      const std::string why = round > options_.rounds
                                  ? absl::StrCat("the program still fails after ", Count(options_.rounds, "round"),
                                                 ". Run the same command again to go on")
                                  : "no workaround cures the program's last failure";
      return Console().Finish(
          kNoRepro, absl::StrCat(why, ".", result.ok() ? " See " + folder.report().string() + "." : "", Kept()));
    }
  }

 private:
  int64_t count() const { return std::ssize(earlier_.entries) + std::ssize(entries_); }

  std::string Kept() const {
    if (count() == 0) return "";
    return absl::StrCat(" ", file_.string(), " keeps ", Count(count(), "workaround"), " for what failed before that.");
  }

  Options RoundOptions(const RunFolder& folder, bool last) const {
    Options round = options_;
    round.command = "run";
    round.rerun = true;
    round.bisect = !last;
    round.out = folder.path;
    if (Exists(file_)) round.fixes = file_;
    return round;
  }

  absl::Status Write() const {
    if (earlier_.file.text.empty() && entries_.empty()) {
      for (const Path& path : {file_, out_ / kFixesName}) RemoveTree(path);
      return absl::OkStatus();
    }
    const std::string text = entries_.empty() ? earlier_.file.text : FixesText(earlier_.file, entries_);
    RETURN_IF_ERROR(WriteFile(file_, text));
    return WriteFile(out_ / kFixesName, text);
  }

  // Takes the last entry back if its failure has stayed. Returns whether there is a further workaround to try.
  absl::StatusOr<bool> Add(const Result& result, const RunFolder& folder, bool may_add) {
    if (!result.failure) return false;
    const std::vector<SourceLine> lines = SuspectOf(result, {}, std::nullopt).lines;
    Met met = {*result.failure};
    for (const SourceLine& line : lines) met.lines.emplace(line.file, line.line);
    if (last_ && IsStillThere(*last_, met)) {
      Console().Say("the last workaround does not hold in the whole program, and is taken back");
      entries_.pop_back();
      RETURN_IF_ERROR(Write());
    }
    const std::vector<Workaround> workarounds = WorkaroundsOf(result, lines);
    const auto next = std::ranges::find_if(
        workarounds, [&](const Workaround& one) { return !one.fix.empty() && !tried_.contains(one.fix); });
    if (!may_add || next == workarounds.end()) return false;
    tried_.insert(next->fix);
    last_ = met;
    Lines culprits;
    for (const Culprit& culprit : result.bisection.value_or(Findings()).culprits) culprits.push_back(culprit.name);
    std::error_code no_path;
    const Path repro =
        std::filesystem::proximate(folder.repro(), std::filesystem::absolute(file_).parent_path(), no_path);
    entries_.push_back({Describe(*result.failure), result.status == Result::Status::kVerified ? repro.string() : "",
                        result.torch, absl::StrJoin(culprits, " with "), *next});
    Console().SayPrintable(absl::StrCat("adding to ", file_.string(), ": ", next->words, ". ", next->cost));
    RETURN_IF_ERROR(Write());
    return true;
  }

  int Conclude(const RunEnding& ending) const {
    if (count() == 0)
      return Console().Finish(ending.status, "there is no compiler failure to work around, so nothing was written.");
    if (!ending.passed) {
      return Console().Finish(
          ending.status,
          absl::StrCat("the program's last failure was not traced to the compiler, as it says above.", Kept()));
    }
    std::string text = absl::StrCat("the program passes with ", Count(count(), "workaround"),
                                    ending.status == kNotChecked ? ", but was not fully checked" : "", ".");
    for (const FixEntry& entry : entries_) {
      absl::StrAppend(&text, "\n  ", PrintableLine(entry.reason, kMessageWidth), "\n    ",
                      PrintableLine(absl::StrCat(Sentence(entry.workaround.words), " ", entry.workaround.cost,
                                                 entry.workaround.gain),
                                    kMessageWidth));
    }
    Lines words(options_.inputs.size());
    std::ranges::transform(options_.inputs, words.begin(), ShellWord);
    absl::StrAppend(&text, "\n  Run it like this:\n\n    MATCHSTICK_FIXES=", ShellWord(file_), " ",
                    absl::StrJoin(words, " "), "\n");
    return Console().Finish(ending.status == kNotChecked ? kNotChecked : 0, text);
  }

  const Options options_;
  const Path out_;
  const Path file_;
  const StoredFixes earlier_;
  const Stop stop_;
  std::vector<FixEntry> entries_;
  std::optional<Met> last_;  // What the last entry is for.
  Names tried_;
};

}  // namespace

absl::StatusOr<int> FixCommand(const Options& options) {
  if (options.stale) return StaleFixesCommand(options);
  const Path file = GetEnv("MATCHSTICK_FIXES", kFixesName);
  // The program gets it only once the file is there.
  unsetenv("MATCHSTICK_FIXES");
  ASSIGN_OR_RETURN(const StoredFixes earlier, Exists(file) ? ReadFixes(file) : StoredFixes());
  const Path out = NewFolderFor(options, "fix");
  if (!ListFolder(out).empty())
    return absl::AlreadyExistsError(out.string() + " is not empty, and is never overwritten. Choose another --out.");
  const bool existed = Exists(out);
  absl::StatusOr<int> status = Fixer(options, out, file, earlier).Run();
  std::error_code not_empty;
  if (!existed) std::filesystem::remove(out, not_empty);
  if (options.out.empty()) std::filesystem::remove(out.parent_path(), not_empty);
  return status;
}

}  // namespace matchstick
