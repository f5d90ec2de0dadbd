// report.md: a result, under the headings of PyTorch's form for torch.compile bugs.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostReproBytes = 36'000;
constexpr size_t kMostBlockBytes = 16'000;
constexpr size_t kLeastBlockBytes = 60;

// Every list and block keeps within `room`, so that halving it is sure to bring the whole under GitHub's limit.
class Writer {
 public:
  Writer(const Result& result, size_t room) : result_(result), room_(room) {}

  std::string Write() {
    // The title has a field of its own in the form, where it is plain text.
    text_ = absl::StrCat("<!-- matchstick report, format 1 -->\n### Title\n\n", CodeBlock(Title(result_)),
                         "### 🐛 Describe the bug\n\n");
    WriteBug();
    if (result_.bisection) WriteFindings(*result_.bisection);
    if (result_.profile)
      absl::StrAppend(&text_, "#### What the compiler cost the run\n\n",
                      Block(absl::StrReplaceAll(ProfileText(*result_.profile), {{"\n  ", "\n"}}).substr(1)));
    if (!result_.log.empty()) absl::StrAppend(&text_, "### Error logs\n\n", Block(result_.log));
    std::string versions;
    for (const auto& [name, value] : VersionFacts(result_)) {
      if (!value.empty()) absl::StrAppend(&versions, name, ": ", value, "\n");
    }
    absl::StrAppend(&text_, "### Versions\n\n", Block(versions));
    if (result_.bisection) WriteVerdicts("Version", result_.bisection->versions);
    text_.pop_back();
    return Anonymous(text_);
  }

 private:
  std::string Block(const std::string& text, const std::string& language = "text") const {
    if (absl::StripAsciiWhitespace(Printable(text)).empty()) return "";
    return CodeBlock(Abridged(language == "python" ? WithoutLongLines(text) : text, room_), language);
  }

  size_t MostItems() const { return room_ / 500; }

  void WriteBug() {
    const std::optional<Failure>& failure = result_.failure;
    if (failure) text_ += Block(Describe(*failure));
    const bool verified = result_.status == Result::Status::kVerified;
    text_ += verified ? Standing(result_) + "\n\n" : "There is no verified repro:\n\n" + Block(result_.summary);
    if (!result_.needs.empty())
      absl::StrAppend(&text_, "It needs: ", CodeSpan(absl::StrJoin(result_.needs, ", ")), "\n\n");
    if (!result_.repro.empty()) WriteRepro();
    if (failure && !Advice(*failure).empty()) {
      text_ += Block(absl::StrJoin(Advice(*failure), "\n"));
    } else if (failure && !failure->blamed.empty()) {
      absl::StrAppend(&text_, "In the original program, the compiler was working on:\n\n", Block(BlamedText(result_)));
    }
    if (failure && !failure->ranks.empty())
      absl::StrAppend(&text_, "The program met it on ", CodeSpan(failure->ranks), ".\n\n");
    if (failure && !failure->onset.what.empty())
      absl::StrAppend(&text_, "In the original program, this was the first to go wrong:\n\n",
                      Block(OnsetText(failure->onset)));
    if (!result_.caveats.empty()) absl::StrAppend(&text_, "Notes:\n\n", Block(absl::StrJoin(result_.caveats, "\n")));
    if (failure) absl::StrAppend(&text_, "Fingerprint: ", CodeSpan(GroupKey(result_)), "\n\n");
  }

  // The one that runs comes first, where triage and people look for a script.
  void WriteRepro() {
    const size_t room = std::min(kMostReproBytes, 8 * room_);
    const std::string brief = WithoutLongLines(result_.repro);
    if (result_.repro.size() > room) {
      absl::StrAppend(&text_, "The repro is too long for an issue, so this is only part of `repro.py`.\n\n",
                      CodeBlock(Abridged(brief, room), "python"));
    } else if (brief == result_.repro) {
      text_ += CodeBlock(result_.repro, "python");
    } else {
      absl::StrAppend(&text_, "<details><summary>The repro to run, with all its values</summary>\n\n",
                      CodeBlock(result_.repro, "python"), "</details>\n\nTo read, with its long literals cut:\n\n",
                      Block(brief.substr(0, brief.rfind("\n# matchstick: ")), "python"));
    }
  }

  void WriteFindings(const Findings& findings) {
    absl::StrAppend(&text_, "#### Culprit\n\n", Block(Sentence(findings.summary)));
    for (size_t i = 0; i < std::min(findings.culprits.size(), MostItems()); ++i) {
      const Culprit& culprit = findings.culprits[i];
      absl::StrAppend(&text_, "**", CodeSpan(culprit.name), "**: ", CodeSpan(CulpritRemark(findings, culprit)), "\n\n");
      const std::string before = Block(culprit.before, "python");
      const std::string after = Block(culprit.after, "python");
      if (before.empty() && after.empty()) continue;
      const char* when = before.empty() ? "after" : after.empty() ? "before" : "before and after";
      absl::StrAppend(&text_, "<details><summary>The graph ", when, " it</summary>\n\n", before, after,
                      "</details>\n\n");
    }
    if (!findings.also_needed.empty()) {
      absl::StrAppend(&text_, kAlsoNeeded, CodeSpan(absl::StrJoin(findings.also_needed, ", ")), "\n\n");
    }
    WriteVerdicts("Stage", findings.ladder);
    if (const std::optional<Workaround>& workaround = findings.workaround) {
      absl::StrAppend(&text_, "#### Workaround\n\n", Block(Sentence(workaround->words)),
                      Block(workaround->code, "python"));
      text_ += Block(workaround->gain) + Block(workaround->cost);
      if (!workaround->checked.empty())
        absl::StrAppend(&text_, "It was seen to cure ", CodeSpan(workaround->checked), ".\n\n");
    }
  }

  void WriteVerdicts(const char* heading, const std::vector<NamedVerdict>& rows) {
    if (rows.empty() || MostItems() == 0) return;
    // In a table, a bar ends a cell even inside code.
    const auto cell = [](const std::string& text) {
      return text.empty() ? "" : absl::StrReplaceAll(CodeSpan(text), {{"|", "¦"}});
    };
    absl::StrAppend(&text_, "| ", heading, " | Result | Detail |\n|---|---|---|\n");
    for (size_t i = 0; i < std::min(rows.size(), MostItems()); ++i) {
      absl::StrAppend(&text_, "| ", cell(rows[i].name), " | ", cell(VerdictText(rows[i].verdict)), " | ",
                      cell(rows[i].detail), " |\n");
    }
    text_ += "\n";
  }

  const Result& result_;
  const size_t room_;
  std::string text_;
};

}  // namespace

std::string Markdown(const Result& result) {
  for (size_t room = kMostBlockBytes;; room /= 2) {
    std::string text = Writer(result, room).Write();
    if (text.size() < kMostIssueBytes || room < kLeastBlockBytes) return text;
  }
}

}  // namespace matchstick
