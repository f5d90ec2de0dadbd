// What a run came to, as result.json for programs and report.md and report.html for people.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_RESULT_H_
#define MATCHSTICK_MINIFIER_PIPELINE_RESULT_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/capture/run_folder.h"
#include "minifier/pipeline/findings.h"
#include "minifier/report/advice.h"
#include "minifier/search/flakiness.h"

namespace matchstick {

// The size of the best case at one moment of the search.
struct Milestone {
  double seconds = 0;
  int size = 0;
};

struct Result {
  enum class Status { kVerified, kUnverified, kNotReproduced, kNoFailure };

  Status status = Status::kUnverified;
  std::string summary;
  std::optional<Failure> failure;
  std::string torch;
  std::string machine;  // Empty stands for this one.
  std::string road;
  std::string repro;
  std::string log;  // What the repro printed when it was verified.
  std::vector<std::string> needs;
  std::vector<std::string> caveats;
  std::vector<Path> others;  // The launchers of other failures that were met.
  std::optional<Rate> rate;  // For a flaky failure.
  std::string unit = "op";   // What the next two count.
  int ops_before = 0;
  int ops_after = 0;
  bool finished = false;  // The search ran to its end.
  int trials = 0;
  double seconds = 0;
  std::vector<Milestone> history;
  Graph graph;  // The repro's, unless it is source that was reduced.
  std::optional<Findings> bisection;
};

// Writes result.json and the reports. The caller writes repro.py.
absl::Status WriteResult(Result result, const RunFolder& folder);
// What WriteResult was given, with the folder's repro.py.
absl::StatusOr<Result> ReadResult(const RunFolder& folder);
bool HasVerifiedRepro(const RunFolder& folder);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_RESULT_H_
