// The reports that a path holds: a file, standard input, the issues in GitHub's JSON, a run folder, or a tree of them.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_REPORTS_H_
#define MATCHSTICK_MINIFIER_TRIAGE_REPORTS_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/pipeline/result.h"
#include "minifier/triage/thread.h"

namespace matchstick {

inline constexpr size_t kMostReportBytes = size_t{1} << 30;

// What came of running a report's script once.
struct ScriptRun {
  enum class Ending { kFails, kPasses, kBroken, kUnfinished };

  Ending ending = Ending::kUnfinished;
  std::string torch;
  std::string simulated_gpu;         // Its architecture.
  bool moved_to_cpu = false;         // The script names a GPU.
  std::vector<std::string> imports;  // Those that it lacked.
  std::string summary;               // In a sentence or two. For a broken script, its own error.
  std::optional<size_t> report;      // Its run folder, among the reports.
};

struct Report {
  enum class Status { kRead, kBinary, kRefused };
  enum class Progress { kNone, kCaptured, kMinified, kBisected };

  std::string path;  // As it was given.
  int number = 0;    // These three are an issue's.
  std::string title;
  std::string url;
  Status status = Status::kRead;
  std::string problem;                  // Why it was not read, or not as it should be, and the next step.
  Progress progress = Progress::kNone;  // Of a run folder.
  Thread thread;
  std::optional<Result> result;  // Of a run folder, without its graph.
  std::vector<ScriptRun> runs;   // The last one counts.
  std::string run;               // What came of running its script, for a table.
  Path reply;                    // Where the answer to it is written.
};

// The path, and an issue's number after it.
std::string NameOf(const Report& report);

// "-" is standard input. What cannot be read is a report too, which says why.
std::vector<Report> ReadReports(const std::string& path, size_t excerpt_bytes);
// The same for the contents of one file.
std::vector<Report> ReadReportText(const std::string& path, std::string text, size_t excerpt_bytes);

// A report that came wrapped in JSON, and is still to be read.
struct Posting {
  Report report;
  std::string text;  // An issue with its comments, or a notebook's code and then its output.
};

// None if the text is not such JSON. DataLoss if it is damaged, and InvalidArgument if it holds no text.
absl::StatusOr<std::vector<Posting>> ReadPostings(const std::string& path, const std::string& text);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_REPORTS_H_
