// Triage for a terminal: a row a group, with what else is known under it.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "minifier/report/report.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostNames = 3;
constexpr size_t kWholeLine = 2000;
constexpr size_t kBeforeCause = 50;
constexpr size_t kLeastCause = 32;

std::string Row(const std::string& count, const std::string& key, const std::string& kind, const std::string& stage,
                const std::string& cause) {
  return absl::StrFormat("%7s  %-17s  %-10s  %-8s  %s\n", count, key, kind, PrintableLine(stage, 8), cause);
}

// Paths and commands are for copying, so these are never cut to the terminal's width.
std::string FactRow(const std::string& name, const std::string& value) {
  return absl::StrFormat("%9s%-10s %s\n", "", name, PrintableLine(value, kWholeLine));
}

std::string Places(const Triage& triage, const Group& group) {
  std::vector<std::string> names;
  for (const Member& member : group.members) {
    if (names.size() == kMostNames) {
      return absl::StrCat(absl::StrJoin(names, ", "), " and ", group.members.size() - kMostNames, " more");
    }
    const Report& report = triage.reports[member.report];
    const int line = report.number > 0 ? 0 : triage.occurrence(member).line;
    names.push_back(line > 0 ? absl::StrCat(NameOf(report), ":", line) : NameOf(report));
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::string TriageTable(const Triage& triage, size_t width) {
  const size_t room = std::max(width, kBeforeCause + kLeastCause) - kBeforeCause;
  std::string text = triage.groups.empty() ? "" : Row("REPORTS", "GROUP", "KIND", "STAGE", "ROOT CAUSE");
  for (const Group& group : triage.groups) {
    const Failure& failure = triage.best(group).failure();
    const std::string cause = PrintableLine(RootCause(failure), room);
    text += Row(absl::StrCat(group.reports), group.key, failure.check->name, StageName(failure.stage), cause);
    if (cause != PrintableLine(RootCause(failure), kWholeLine)) text += FactRow("message", failure.message);
    text += FactRow("seen in", Places(triage, group));
    for (const auto& [name, value] : Facts(triage, group)) text += FactRow(name, value);
    text += "\n";
  }
  for (const Report& report : triage.reports) {
    const std::string why = NoteOn(report);
    if (!why.empty()) absl::StrAppend(&text, PrintableLine(absl::StrCat(NameOf(report), ": ", why), kWholeLine), "\n");
  }
  return absl::StrCat(text, Tally(triage), "\n");
}

}  // namespace matchstick
