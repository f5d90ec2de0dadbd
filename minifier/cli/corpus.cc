// `matchstick corpus add`, `list` and `check`.
#include "minifier/corpus/corpus.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "minifier/cli/commands.h"
#include "minifier/report/report.h"
#include "minifier/triage/adding.h"

namespace matchstick {
namespace {

using Arguments = std::vector<std::string>;

constexpr size_t kListedCauseWidth = 90;

void Print(const std::string& line) { std::cout << PrintableLine(line, kMessageWidth) << std::endl; }

absl::StatusOr<int> Add(const Options& options, const Arguments& inputs) {
  if (inputs.empty()) return UsageError("corpus add takes run folders, repros or reports");
  const Path folder = TeamCorpus(options.corpus);
  int status = 0;
  for (const std::string& input : inputs) {
    const absl::StatusOr<std::vector<Addition>> additions = AddToCorpus(folder, input, options.name);
    if (!additions.ok()) {
      Console().SayPrintable(std::string(additions.status().message()));
      status = kBadInput;
      continue;
    }
    for (const Addition& addition : *additions) {
      Print(absl::StrCat(addition.fresh ? "added " : "already known, and brought up to date: ",
                         (folder / addition.name).string()));
    }
  }
  return status;
}

// The named entries, wherever they are. Without names, the team's if there is such a corpus, and else the shipped ones.
absl::StatusOr<Corpus> Choose(const Options& options, const Arguments& names) {
  const Path team = TeamCorpus(options.corpus);
  if (!options.corpus.empty() && !Exists(team)) {
    return absl::NotFoundError(
        absl::StrCat("there is no corpus in ", team.string(), ". Start one with `matchstick corpus add`."));
  }
  Corpus corpus;
  LoadEntries(team, corpus);
  if (!names.empty() || !Exists(team)) LoadEntries(ShippedCorpus(), corpus);
  for (const std::string& problem : corpus.problems) Console().SayPrintable(problem);
  if (names.empty()) return corpus;
  Corpus named;
  for (const std::string& name : names) {
    const auto entry = std::ranges::find(corpus.entries, name, &Entry::name);
    if (entry == corpus.entries.end())
      return absl::NotFoundError(absl::StrCat("there is no entry '", name, "'. See `matchstick corpus list`."));
    named.entries.push_back(*entry);
  }
  return named;
}

void Show(const Entry& entry) {
  const auto row = [](const char* name, const std::string& value) {
    if (!value.empty()) Print(absl::StrFormat("  %-11s %s", name, value));
  };
  Print(entry.name());
  row("failure", Describe(entry.identity.failure));
  row("group", KeyOf(entry.identity));
  row("fails on", absl::StrJoin(entry.fails_on, ", "));
  row("passes on", absl::StrJoin(entry.passes_on, ", "));
  row("culprit", absl::StrJoin(entry.culprits, ", "));
  row("workaround", entry.workaround ? entry.workaround->words : "");
  row("program", Exists(entry.program()) ? entry.program().string() : "");
  row("repro", Exists(entry.repro()) ? entry.repro().string() : "");
  row("report", Exists(entry.report()) ? entry.report().string() : "");
  if (entry.workaround && !entry.workaround->code.empty())
    std::cout << "\n" << Printable(entry.workaround->code) << "\n";
}

absl::StatusOr<int> ListEntries(const Options& options, const Arguments& names) {
  ASSIGN_OR_RETURN(const Corpus corpus, Choose(options, names));
  size_t width = 0;
  for (const Entry& entry : corpus.entries) width = std::max(width, entry.name().size());
  for (const Entry& entry : corpus.entries) {
    if (!names.empty()) {
      Show(entry);
      continue;
    }
    Print(absl::StrFormat("%-*s  %-17s  %s", static_cast<int>(width), entry.name(), KeyOf(entry.identity),
                          PrintableLine(Describe(entry.identity.failure), kListedCauseWidth)));
  }
  if (corpus.entries.empty()) Console().Say("the corpus is empty. Add to it with `matchstick corpus add`.");
  return corpus.problems.empty() ? 0 : kBadInput;
}

absl::StatusOr<int> CheckAll(const Options& options, const Arguments& names) {
  RETURN_IF_ERROR(CheckReplaceable(options.junit, "junit", "<?xml"));
  ASSIGN_OR_RETURN(Corpus corpus, Choose(options, names));
  std::error_code ignored;
  Sandbox sandbox({.python = Python()},
                  std::filesystem::temp_directory_path(ignored) / absl::StrCat("matchstick_", getpid()), Console());
  const Stop stop;
  std::vector<EntryStatus> checks;
  std::map<EntryStatus::State, int> counts;
  for (Entry& entry : corpus.entries) {
    ASSIGN_OR_RETURN(const EntryStatus check,
                     CheckEntry(entry, sandbox, FreshJob(options), stop, !options.simulated_gpu.empty()));
    Print(absl::StrFormat("%-12s  %s%s", StateName(check.state), check.name,
                          check.finding.empty() ? "" : ": " + check.finding));
    checks.push_back(check);
    ++counts[check.state];
    // The shipped entries belong to the installed package.
    const bool settled = check.state != EntryStatus::State::kChanged && check.state < EntryStatus::State::kNoRepro;
    if (!options.update || !settled || entry.folder.parent_path() == ShippedCorpus()) continue;
    NoteVersion(entry, sandbox.torch_version(), check.state != EntryStatus::State::kFixed);
    RETURN_IF_ERROR(SaveEntry(entry));
  }
  Arguments tally;
  for (const auto& [state, count] : counts) tally.push_back(absl::StrCat(StateName(state), " ", count));
  const std::string torch = sandbox.torch_version();
  Print(absl::StrCat(torch.empty() ? "" : "torch " + torch + ": ",
                     tally.empty() ? "no entries" : absl::StrJoin(tally, ", "), OnSimulatedGpu(options.simulated_gpu)));
  if (!options.junit.empty()) RETURN_IF_ERROR(WriteFile(options.junit, JunitXml(checks, torch)));
  if (!corpus.problems.empty()) return kBadInput;
  return std::ranges::any_of(checks, &EntryStatus::alarming) ? 1 : 0;
}

}  // namespace

absl::StatusOr<int> CorpusCommand(const Options& options) {
  const std::string& verb = options.inputs[0];
  const Arguments rest(options.inputs.begin() + 1, options.inputs.end());
  if (verb == "add") return Add(options, rest);
  if (verb == "list") return ListEntries(options, rest);
  if (verb == "check") return CheckAll(options, rest);
  return UsageError(absl::StrCat("corpus takes add, list or check, not '", verb, "'"));
}

void SayIfKnown(const Failure& failure, const std::string& repro, const Options& options) {
  if (IsVague(failure) == repro.empty()) return;
  const Corpus corpus = LoadKnown(options.corpus);
  for (const KnownMatch& match : Lookup(corpus, IdentityOf(failure, repro))) {
    Console().SayPrintable("this failure is " + MatchText(match));
  }
}

}  // namespace matchstick
