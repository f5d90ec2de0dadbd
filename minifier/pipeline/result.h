// What a run came to, and result.json, which holds that.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_RESULT_H_
#define MATCHSTICK_MINIFIER_PIPELINE_RESULT_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/capture/run_folder.h"
#include "minifier/pipeline/findings.h"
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
  std::string machine;                                         // Empty stands for this one.
  std::string simulated_gpu;                                   // Its architecture, if the trials ran on one.
  std::vector<std::pair<std::string, std::string>> toolchain;  // Names and versions, where the trials ran.
  Variant variant;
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
  bool minimal = false;   // Without any one op, the failure was seen to go away.
  int trials = 0;
  double seconds = 0;
  std::vector<Milestone> history;
  Graph graph;  // The repro's, unless it is source that was reduced.
  std::optional<Findings> bisection;
  std::optional<Profile> profile;
};

// ", on a simulated GPU (sm_90)", or "" for no architecture.
std::string OnSimulatedGpu(const std::string& architecture);

absl::Status WriteResult(const Result& result, const RunFolder& folder);
// What WriteResult was given, with the folder's repro.py.
absl::StatusOr<Result> ReadResult(const RunFolder& folder);
bool HasVerifiedRepro(const RunFolder& folder);
// The failure's stage. Only a bisection knows that of a wrong result.
Stage StageAtFault(const Result& result);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_RESULT_H_
