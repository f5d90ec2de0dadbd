// Triage as a page: a table of the groups, then a card for each.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/report/page.h"
#include "minifier/report/report.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kCauseWidth = 140;
constexpr size_t kMostMembers = 200;

std::string GroupLink(const std::string& key) {
  return absl::StrCat("<a href=\"#", Escaped(key), "\">", Element("code", key), "</a>");
}

std::string KnownTag(const Group& group) {
  if (group.matches.empty()) return "";
  return group.known() != nullptr ? Element("span", "known", "tag good") : Element("span", "near", "tag");
}

std::string Overview(const Triage& triage) {
  if (triage.groups.empty()) return "";
  std::string html = "<div class=\"scroll\"><table>\n<tr>";
  for (const char* heading : {"Reports", "Group", "Kind", "Stage", "Root cause", "Corpus"})
    html += Element("th", heading);
  for (const Group& group : triage.groups) {
    const Failure& failure = triage.best(group).failure();
    absl::StrAppend(&html, "</tr>\n<tr>", Element("td", absl::StrCat(group.reports)), "<td>", GroupLink(group.key),
                    "</td>", Element("td", failure.check->name), Element("td", StageName(failure.stage)),
                    Element("td", PrintableLine(RootCause(failure), kCauseWidth), "wide"), "<td>", KnownTag(group),
                    "</td>");
  }
  return html + "</tr>\n</table></div>\n";
}

std::string ReportItem(const Report& report, const std::string& more) {
  const std::string name = Element("code", NameOf(report));
  const bool linked = absl::StartsWith(report.url, "https://");
  return absl::StrCat(
      "<li>", linked ? absl::StrCat("<a rel=\"noreferrer\" href=\"", Escaped(report.url), "\">", name, "</a>") : name,
      " ", Escaped(report.title), " ", Element("span", more, "dim"), "</li>\n");
}

std::string Card(const Triage& triage, const Group& group) {
  const Occurrence& occurrence = triage.best(group);
  std::vector<std::pair<std::string, std::string>> facts = Facts(triage, group);
  std::erase_if(facts, [](const auto& fact) { return fact.first == "near"; });
  std::string html = absl::StrCat(
      "<article id=\"", Escaped(group.key), "\">\n", Element("span", occurrence.failure().check->name, "tag bad"),
      Element("span", StageName(occurrence.failure().stage), "tag"), KnownTag(group), Element("code", group.key, "dim"),
      Element("h3", RootCause(occurrence.failure())), FactList(facts));
  for (const std::string& key : group.near) absl::StrAppend(&html, "<p>Near match: ", GroupLink(key), "</p>\n");
  absl::StrAppend(&html, "<details", group.members.size() <= 3 ? " open>" : ">",
                  Element("summary", Count(static_cast<int64_t>(group.reports), "report")), "<ul>\n");
  for (size_t i = 0; i < std::min(group.members.size(), kMostMembers); ++i) {
    const Report& report = triage.reports[group.members[i].report];
    const int line = report.number > 0 ? 0 : triage.occurrence(group.members[i]).line;
    html += ReportItem(report, line > 0 ? absl::StrCat("line ", line) : "");
  }
  if (group.members.size() > kMostMembers)
    html += Element("li", absl::StrCat("and ", group.members.size() - kMostMembers, " more"));
  html += "</ul></details>\n";
  if (!occurrence.excerpt.empty()) {
    absl::StrAppend(&html, "<details><summary>As it was reported</summary>",
                    Element("pre", occurrence.excerpt, "whole"), "</details>\n");
  }
  return html + "</article>\n";
}

}  // namespace

std::string TriagePage(const Triage& triage) {
  std::string cards;
  for (const Group& group : triage.groups) cards += Card(triage, group);
  std::string others;
  for (const Report& report : triage.reports) {
    if (const std::string why = NoteOn(report); !why.empty()) others += ReportItem(report, why);
  }
  return Page("Triage: " + Tally(triage),
              absl::StrCat(Element("h1", "Triage"), Element("p", Tally(triage), "dim"), Overview(triage),
                           Section("Groups", cards),
                           Section("Notes on reports", others.empty() ? "" : absl::StrCat("<ul>\n", others, "</ul>"))));
}

}  // namespace matchstick
