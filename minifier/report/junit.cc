// The replay of a corpus as JUnit XML.
#include "absl/strings/str_format.h"
#include "minifier/report/report.h"
#include "support/text.h"

namespace matchstick {

std::string JunitXml(const std::vector<EntryStatus>& checks, const std::string& torch) {
  std::string cases;
  int failures = 0;
  int skipped = 0;
  double seconds = 0;
  for (const EntryStatus& check : checks) {
    const char* tag = check.alarming() ? "failure" : check.state == EntryStatus::State::kFixed ? nullptr : "skipped";
    const std::string message = StateName(check.state) + (check.finding.empty() ? "" : ": " + check.finding);
    absl::StrAppendFormat(&cases,
                          R"(    <testcase classname="corpus" name="%s" time="%.1f">%s</testcase>)"
                          "\n",
                          Escaped(check.name), check.seconds,
                          tag == nullptr ? "" : absl::StrFormat(R"(<%s message="%s"/>)", tag, Escaped(message)));
    failures += static_cast<int>(check.alarming());
    skipped += static_cast<int>(!check.alarming() && tag != nullptr);
    seconds += check.seconds;
  }
  return absl::StrFormat(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="matchstick corpus" tests="%d" failures="%d" errors="0" skipped="%d" time="%.1f">
    <properties><property name="format" value="1"/><property name="torch" value="%s"/></properties>
%s  </testsuite>
</testsuites>
)",
                         checks.size(), failures, skipped, seconds, Escaped(torch), cases);
}

}  // namespace matchstick
