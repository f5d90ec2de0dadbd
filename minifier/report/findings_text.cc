// A bisection's findings, for a terminal.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kFindingWidth = 200;

void AddBlock(const std::string& title, const std::string& block, std::string& text) {
  if (block.empty()) return;
  absl::StrAppend(&text, title, "\n");
  for (const absl::string_view line : absl::StrSplit(block, '\n')) {
    const size_t indent = std::min(line.find_first_not_of(' '), line.size());
    absl::StrAppend(&text, std::string(6 + indent, ' '), OneLine(std::string(line), kFindingWidth), "\n");
  }
}

void AddTable(const std::string& title, const std::vector<NamedVerdict>& rows, std::string& text) {
  size_t width = 0;
  for (const NamedVerdict& row : rows) width = std::max(width, row.name.size());
  if (!rows.empty()) absl::StrAppend(&text, title, "\n");
  for (const NamedVerdict& row : rows) {
    absl::StrAppendFormat(&text, "  %-*s  %s%s%s\n", static_cast<int>(width), OneLine(row.name, kFindingWidth),
                          VerdictText(row.verdict), row.detail.empty() ? "" : ": ", OneLine(row.detail, kFindingWidth));
  }
}

}  // namespace

std::string FindingsText(const Findings& findings) {
  std::string text;
  AddTable("stages", findings.ladder, text);
  AddTable("versions", findings.versions, text);
  const bool several = !findings.culprits.empty() && findings.culprits.back().cause > 0;
  for (const Culprit& culprit : findings.culprits) {
    absl::StrAppend(&text, "culprit", several ? absl::StrCat(" of cause ", culprit.cause + 1) : "", ": ",
                    OneLine(culprit.name, kFindingWidth), "\n");
    if (!culprit.about.empty()) absl::StrAppend(&text, "  that is ", OneLine(culprit.about, kFindingWidth), "\n");
    absl::StrAppend(&text, "  ", EvidenceText(culprit), "\n");
    if (!culprit.application.empty()) absl::StrAppend(&text, "  ", OneLine(culprit.application, kFindingWidth), "\n");
    AddBlock("  before:", culprit.before, text);
    AddBlock("  after:", culprit.after, text);
  }
  if (!findings.also_needed.empty()) {
    absl::StrAppend(&text, kAlsoNeeded, OneLine(absl::StrJoin(findings.also_needed, ", "), 3 * kFindingWidth), "\n");
  }
  if (const std::optional<Workaround>& workaround = findings.workaround) {
    AddBlock(absl::StrCat("workaround, checked on ", workaround->checked, ": ", workaround->words), workaround->code,
             text);
    for (const std::string& remark : {workaround->gain, workaround->cost}) {
      if (!remark.empty()) absl::StrAppend(&text, "  ", remark, "\n");
    }
  }
  return text;
}

}  // namespace matchstick
