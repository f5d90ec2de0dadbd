// The question that a search asks of a candidate: does it still fail in the same way?
#ifndef MATCHSTICK_MINIFIER_SEARCH_ORACLE_H_
#define MATCHSTICK_MINIFIER_SEARCH_ORACLE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/case/case.h"
#include "minifier/checks/failure.h"

namespace matchstick {

enum class Verdict {
  kSame,
  kOther,
  kPasses,
  kInvalid,  // Fails uncompiled too.
  kTimedOut,
  kToolError,
};

struct Trial {
  bool operator==(const Trial&) const = default;

  Verdict verdict = Verdict::kToolError;
  Failure failure;         // For kSame, kOther and kInvalid.
  std::vector<int> wrong;  // The outputs whose values diverge.
  std::vector<std::string> caveats;
  Reach reach = Reach::kAll;
  // It ran out of the time or memory that this machine allowed it just then, so a later command tries it again.
  bool provisional = false;
  double seconds = 0;
  std::vector<GateUse> gates;
  Keywords options;           // What the script passed to torch.compile, in a bisection.
  Measurements measurements;  // In a bisection.
};

// An oracle never changes its rules. A status other than OK ends the search: Cancelled asks it to stop, and any other
// says why it cannot go on.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // Called from several threads at once. May answer from memory.
  virtual absl::StatusOr<Trial> Try(const Case& candidate) const = 0;
  // The same, but it may give up with Aborted once `unwanted` is true.
  virtual absl::StatusOr<Trial> Speculate(const Case& candidate, const std::function<bool()>& /*unwanted*/) const {
    return Try(candidate);
  }
  // Never answers from memory.
  virtual absl::StatusOr<Trial> Retry(const Case& candidate) const { return Try(candidate); }
  // Records the value of every node that it can, and marks the case as observed.
  virtual absl::Status Observe(Case& subject) const = 0;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_ORACLE_H_
