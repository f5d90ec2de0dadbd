// The comment that a maintainer would post on a report, once its script has been run. It claims only what was seen.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kReplyReproBytes = 30'000;
constexpr size_t kReplyBlockBytes = 4000;
constexpr size_t kMostListed = 10;

std::string ShortBlock(const std::string& text, const std::string& language = "text") {
  return CodeBlock(Abridged(text, kReplyBlockBytes), language);
}

std::string Spans(const std::vector<std::string>& words) {
  return absl::StrJoin(words.begin(), words.begin() + std::min(words.size(), kMostListed), ", ",
                       [](std::string* text, const std::string& word) { *text += CodeSpan(word); });
}

std::string WhereItRan(const ScriptRun& run) {
  return absl::StrCat(run.torch.empty() ? "here" : "on PyTorch " + CodeSpan(run.torch),
                      run.moved_to_cpu ? ", with the script moved to the CPU" : OnSimulatedGpu(run.simulated_gpu));
}

std::string ReplyOpening(const Triage& triage, const Report& report) {
  if (report.runs.empty()) {
    const std::vector<Occurrence>& shown = report.thread.occurrences;
    return "This was not tried, since the report has no script that runs by itself. Could you add one? This command "
           "makes one from your program:\n\n" +
           ShortBlock(RunCommandFor(shown.empty() ? Occurrence() : shown[0]), "sh");
  }
  const ScriptRun& run = report.runs.back();
  const std::string where = WhereItRan(run);
  switch (ReproductionOf(triage.reports, report)) {
    case Reproduction::kSame:
      return absl::StrCat("This reproduces ", where, ":\n\n", ShortBlock(run.summary));
    case Reproduction::kOther:
      return absl::StrCat("The script fails ", where,
                          ", but not as the report says. What follows is about this failure:\n\n",
                          ShortBlock(run.summary));
    case Reproduction::kPasses:
      return absl::StrCat("The script shows no compiler failure ", where, ":\n\n", ShortBlock(Sentence(run.summary)));
    case Reproduction::kBroken:
      return absl::StrCat("The script has an error of its own ", where, ". Could you check it?\n\n",
                          ShortBlock(Sentence(run.summary)));
    default:
      return absl::StrCat("Running the script ", where, " did not settle whether this reproduces:\n\n",
                          ShortBlock(Sentence(run.summary)));
  }
}

// What stands between the report and what was run.
std::string ReplyCaveats(const Triage& triage, const Report& report) {
  if (report.runs.empty()) return "";
  const ScriptRun& run = report.runs.back();
  std::vector<std::string> sentences;
  if (const auto torch = report.thread.versions.find("torch");
      torch != report.thread.versions.end() && torch->second != run.torch) {
    sentences.push_back(absl::StrCat("It was reported on ", CodeSpan(torch->second), "."));
  }
  if (!run.imports.empty()) sentences.push_back(absl::StrCat("The script was given ", Spans(run.imports), "."));
  if (report.runs.size() > 1 && report.runs[0].ending == ScriptRun::Ending::kPasses)
    sentences.push_back(
        absl::StrCat("It compiles without a failure", OnSimulatedGpu(report.runs[0].simulated_gpu), "."));
  if ((run.moved_to_cpu || !run.simulated_gpu.empty()) && ReproductionOf(triage.reports, report) != Reproduction::kSame)
    sentences.emplace_back("It was not tried on a real GPU.");
  return sentences.empty() ? "" : absl::StrJoin(sentences, " ") + "\n\n";
}

std::string ReplyFindings(const Result& result) {
  std::string text;
  if (result.status == Result::Status::kVerified) {
    absl::StrAppend(
        &text, "#### Repro\n\n", Standing(result), "\n\n",
        result.repro.size() > kReplyReproBytes ? "It is too long for a comment, so this is only part of it.\n\n" : "",
        CodeBlock(Abridged(result.repro, kReplyReproBytes), "python"));
  }
  if (!result.bisection) return text;
  const Findings& findings = *result.bisection;
  absl::StrAppend(&text, "#### Culprit\n\n", ShortBlock(Sentence(findings.summary)));
  if (!findings.versions.empty()) text += "#### Versions\n\n";
  for (size_t i = 0; i < std::min(findings.versions.size(), kMostListed); ++i)
    absl::StrAppend(&text, "- ", CodeSpan(findings.versions[i].name), " ", VerdictText(findings.versions[i].verdict),
                    "\n");
  return findings.versions.empty() ? text : text + "\n";
}

std::string ReplyWorkaround(const Workaround* workaround, bool own) {
  if (workaround == nullptr) return "";
  return absl::StrCat(
      "#### Workaround\n\n", own ? "" : "It was found for a duplicate, and not tried on this report.\n\n",
      ShortBlock(Sentence(workaround->words)), workaround->code.empty() ? "" : ShortBlock(workaround->code, "python"));
}

std::string ReplyDuplicates(const Triage& triage, size_t index, const Group& group) {
  static const LazyRE2 kIssue = {R"(https://github\.com/[\w.-]+/[\w.-]+/issues/\d+)"};
  std::vector<std::string> names;
  for (const Member& member : group.members) {
    const Report& other = triage.reports[member.report];
    if (names.size() == kMostListed || triage.best(group).loose()) break;
    if (member.report == index || other.progress != Report::Progress::kNone) continue;
    const std::string name = RE2::FullMatch(other.url, *kIssue) ? other.url : CodeSpan(NameOf(other));
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  std::string text =
      names.empty()
          ? ""
          : absl::StrCat("The same failure, or one with the same culprit: ", absl::StrJoin(names, ", "), "\n\n");
  for (const KnownMatch& match : group.matches) text += ShortBlock(Sentence(MatchText(match)));
  return text.empty() ? "" : "#### Duplicates\n\n" + text;
}

}  // namespace

std::string TriageReply(const Triage& triage, size_t index) {
  const Report& report = triage.reports[index];
  const std::optional<size_t> folder = report.runs.empty() ? std::nullopt : report.runs.back().report;
  const Report& best = triage.reports[folder.value_or(index)];
  std::string text = ReplyOpening(triage, report) + ReplyCaveats(triage, report);
  if (best.result) text += ReplyFindings(*best.result);
  std::vector<std::string> labels;
  if (!best.thread.occurrences.empty()) {
    const Group& group = triage.group_of({folder.value_or(index), 0});
    const bool own = best.result && best.result->bisection && best.result->bisection->workaround;
    text += ReplyWorkaround(own ? &*best.result->bisection->workaround : WorkaroundFor(triage, group), own);
    text += ReplyDuplicates(triage, index, group);
    labels = Labels(triage, group);
  }
  if (!folder) labels.emplace_back("needs reproduction");
  return Anonymous(absl::StrCat(text, "Labels: ", Spans(labels), "\n"));
}

}  // namespace matchstick
