// What a whole report or thread holds: its script, and each failure once, with a symptom told from its cause.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_THREAD_H_
#define MATCHSTICK_MINIFIER_TRIAGE_THREAD_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/triage/occurrence.h"

namespace matchstick {

inline constexpr size_t kMostLineBytes = size_t{16} << 20;

struct Thread {
  std::vector<Occurrence> occurrences;  // In the order of the text.
  std::map<std::string, std::string> versions;
  std::string script;  // The program that it holds, if any.
};

// Each occurrence keeps about `excerpt_bytes` of its lines. The status says why a text is no report.
absl::StatusOr<Thread> ReadThread(std::string text, size_t excerpt_bytes, absl::string_view title = {});
// A repro.py, wherever that stands in `text`; or the first run of Python that imports torch and compiles something,
// fenced or not; or the first fenced one that lacks only imports. It has lost its quoting and its common indentation.
// "" if there is none.
std::string FindScript(absl::string_view text);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_THREAD_H_
