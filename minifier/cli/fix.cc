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
#include "support/programs.h"

namespace matchstick {
namespace {

// A failure, as far as it can be told from the next one.
struct Met {
  Failure failure;
  std::set<std::pair<std::string, int>> lines;
};

bool IsStillThere(const Met& earlier, const Met& now) {
  const auto shared = [&](const auto& line) { return earlier.lines.contains(line); };
  return Resembles(earlier.failure, now.failure) && now.lines.empty() == earlier.lines.empty() &&
         std::ranges::all_of(now.lines, shared);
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

Path PastLinks(const Path& path) {
  std::error_code missing;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path), missing);
}

class Fixer {
 public:
  Fixer(Options options, Path out, Path file, StoredFixes earlier)
      : options_(std::move(options)), out_(std::move(out)), file_(std::move(file)), earlier_(std::move(earlier)) {}

  // The last entry counts only once the program has been run with it.
  absl::StatusOr<int> Run() {
    absl::StatusOr<int> status = RunRounds();
    if (status.ok() || !untried_) return status;
    entries_.pop_back();
    if (Write().ok()) Console().Say("the last workaround was not tried on the program, and is taken back." + Kept());
    return status;
  }

 private:
  absl::StatusOr<int> RunRounds() {
    for (int round = 1, number = 1;; ++round, ++number) {
      while (Exists(out_ / absl::StrCat("round_", number))) ++number;
      const RunFolder folder = {out_ / absl::StrCat("round_", number)};
      Console().Say(absl::StrCat("round ", round, ": running the program",
                                 count() == 0 ? "" : " with " + Count(count(), "workaround")));
      ASSIGN_OR_RETURN(const RunEnding ending, RunAndMinify(RoundOptions(folder, /*last=*/round > options_.rounds)));
      RETURN_IF_ERROR(stop_.Check());
      untried_ = false;
      if (ending.status != kVerifiedRepro && ending.status != kNoRepro) return Conclude(ending);
      const absl::StatusOr<Result> result = ReadResult(folder);
      ASSIGN_OR_RETURN(untried_, result.ok() ? Add(*result, folder, /*may_add=*/round <= options_.rounds) : false);
      if (untried_) continue;
      const std::string why = round > options_.rounds
                                  ? absl::StrCat("the program still fails after ", Count(options_.rounds, "round"),
                                                 ". To go on, run this again with more --rounds")
                                  : "no workaround cures the program's last failure";
      return Console().Finish(
          kNoRepro, absl::StrCat(why, ".", result.ok() ? " See " + folder.report().string() + "." : "", Kept()));
    }
  }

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

  absl::Status Write() {
    const std::string text = entries_.empty() ? earlier_.file.text : FixesText(earlier_.file, entries_);
    const Path copy = out_ / kFixesName;
    if (PastLinks(copy) != PastLinks(file_)) RETURN_IF_ERROR(WriteFile(copy, text));
    if (ReadFile(file_).value_or("") != written_) {
      return absl::FailedPreconditionError(
          absl::StrCat(file_.string(), " was changed meanwhile, and is left alone. What this command has found is in ",
                       copy.string(), ". Run it again."));
    }
    written_ = text;
    if (!text.empty()) return WriteFile(PastLinks(file_), text);
    for (const Path& path : {file_, copy}) RemoveTree(path);
    return absl::OkStatus();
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
    Lines culprits;
    for (const Culprit& culprit : result.bisection.value_or(Findings()).culprits) culprits.push_back(culprit.name);
    std::error_code no_path;
    const Path repro =
        std::filesystem::proximate(folder.repro(), std::filesystem::absolute(file_).parent_path(), no_path);
    for (Workaround& next : may_add ? WorkaroundsOf(result, lines) : std::vector<Workaround>()) {
      if (next.fix.empty() || !tried_.insert(next.fix).second) continue;
      if (next.cost.empty() && next.gain.empty()) next.cost = kCostUnknown;
      entries_.push_back({Describe(*result.failure), result.status == Result::Status::kVerified ? repro.string() : "",
                          result.torch, absl::StrJoin(culprits, " with "), next});
      RETURN_IF_ERROR(Write());
      // A patch that worked in the middle of a compile may not at start-up, and would look like the program's failure.
      if (!next.fix.starts_with("import ") ||
          RunPrograms({{Python(), std::filesystem::absolute(file_)}})[0].succeeded) {
        Console().SayPrintable(absl::StrCat("adding to ", file_.string(), ": ", next.words, ". ", next.cost));
        last_ = met;
        return true;
      }
      entries_.pop_back();
      RETURN_IF_ERROR(Write());
    }
    return false;
  }

  int Conclude(const RunEnding& ending) const {
    if (count() == 0)
      return Console().Finish(
          ending.status,
          "no compiler failure was found to work around, so nothing was written. What was checked is said above.");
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
  bool untried_ = false;     // The program has not yet been run with the last entry.
  std::string written_ = earlier_.file.text;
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
  // An earlier `fix` may have used the folder, and its rounds stay.
  if (Exists(out / kFixesName) && !Exists(out / "round_1") &&
      ReadFile(out / kFixesName).value_or("") != earlier.file.text)
    return absl::AlreadyExistsError((out / kFixesName).string() +
                                    " exists, and is never overwritten. Choose another --out.");
  const bool existed = Exists(out);
  absl::StatusOr<int> status = Fixer(options, out, file, earlier).Run();
  RemoveUnusedFolder(options, out, existed);
  return status;
}

}  // namespace matchstick
