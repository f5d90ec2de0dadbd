// Each form in which a result, a triage or the replay of a corpus is shown.
#ifndef MATCHSTICK_MINIFIER_REPORT_REPORT_H_
#define MATCHSTICK_MINIFIER_REPORT_REPORT_H_

#include <string>
#include <vector>

#include "minifier/corpus/replay.h"
#include "minifier/pipeline/result.h"
#include "minifier/triage/advice.h"

namespace matchstick {

// GitHub refuses a longer issue.
inline constexpr size_t kMostIssueBytes = 65'536;

// Writes result.json, report.md and report.html.
absl::Status WriteReports(Result result, const RunFolder& folder);
std::string Markdown(const Result& result);
std::string Html(const Result& result);
std::string FindingsText(const Findings& findings);
// Each line follows a line end. The launchers of findings are named if the run's `folder` is given.
std::string ProfileText(const Profile& profile, const Path& folder = {});
// Sections of report.html.
std::string ProfileHtml(const Profile& profile);

std::string TriageTable(const Triage& triage, size_t width);
std::string TriageJson(const Triage& triage);
std::string TriagePage(const Triage& triage);
// Markdown, in answer to the report at `index`.
std::string TriageReply(const Triage& triage, size_t index);

// A failure that is still there is skipped, as pytest reports an expected one. Only an alarming state fails.
std::string JunitXml(const std::vector<EntryStatus>& checks, const std::string& torch);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_REPORT_H_
