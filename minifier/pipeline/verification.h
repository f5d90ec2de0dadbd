// The proof of a repro: in a fresh interpreter, an empty folder and cold caches, it fails as recorded, and it passes
// uncompiled.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_VERIFICATION_H_
#define MATCHSTICK_MINIFIER_PIPELINE_VERIFICATION_H_

#include <string>

#include "minifier/checks/repro.h"
#include "minifier/search/oracle.h"
#include "minifier/search/user_test.h"

namespace matchstick {

struct Verification {
  bool verified() const { return verdict == Verdict::kSame; }
  // Completes "repro.py ...".
  std::string finding() const { return detail.empty() ? what : what + ": " + detail; }

  Verdict verdict = Verdict::kToolError;
  std::string what;
  std::string detail;
  Outcome compiled;  // Of a repro that is verified.
  bool lacks_gpu = false;
};

// `job` holds the script, its limits and, if it reads data files, the folder that has them. With a `test`, the
// repro must be accepted by that in place of failing.
absl::StatusOr<Verification> Verify(Runner& runner, Job job, const ReproRecord& record, int jobs, const Stop& stop,
                                    const UserTest& test = {});

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_VERIFICATION_H_
