// Triage of texts that a test gives, and what comes of it in a form that is easy to compare.
#ifndef MATCHSTICK_TESTS_PASTES_H_
#define MATCHSTICK_TESTS_PASTES_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "minifier/triage/triage.h"

namespace matchstick {

inline Report Pasted(const std::string& text) { return ReadReportText("paste", text, 1000).at(0); }

inline Occurrence OnlyOccurrence(const std::string& text) {
  const Report report = Pasted(text);
  EXPECT_EQ(report.thread.occurrences.size(), 1) << text;
  return report.thread.occurrences.at(0);
}

// "stage | root cause | the user's line" for each failure.
inline std::vector<std::string> Gists(const std::string& text) {
  std::vector<std::string> gists;
  for (const Occurrence& occurrence : Pasted(text).thread.occurrences) {
    const Failure& failure = occurrence.failure();
    gists.push_back(absl::StrCat(StageName(failure.stage), " | ", RootCause(failure), " | ", UserFrame(failure)));
  }
  return gists;
}

inline std::string WithMargin(const std::string& margin, const std::string& text) {
  return margin + absl::StrReplaceAll(text, {{"\n", "\n" + margin}});
}

inline Triage Triaged(const std::vector<std::string>& texts, const Corpus& corpus = {}) {
  std::vector<Report> reports;
  reports.reserve(texts.size());
  for (const std::string& text : texts) reports.push_back(Pasted(text));
  return Gather(reports, corpus);
}

}  // namespace matchstick

#endif  // MATCHSTICK_TESTS_PASTES_H_
