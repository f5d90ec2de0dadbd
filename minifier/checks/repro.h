// repro.py: a case's script under a header for its reader, with the failure recorded at its foot for `verify`.
#ifndef MATCHSTICK_MINIFIER_CHECKS_REPRO_H_
#define MATCHSTICK_MINIFIER_CHECKS_REPRO_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/case/case.h"
#include "minifier/checks/failure.h"

namespace matchstick {

// `remarks` are further lines of the header.
std::string EmitRepro(const Case& subject, const Failure& failure, const std::string& torch,
                      const std::vector<std::string>& remarks);

struct ReproRecord {
  Failure failure;
  int time_limit = 0;
};

absl::StatusOr<ReproRecord> ReadRecord(const std::string& repro, const std::string& name);

// What is particular about a case, in words: "a non-contiguous input", "int8", "dynamic=True". Once the case is
// minimal, these are what the failure needs.
std::vector<std::string> Needs(const Case& subject);

std::string BytesText(int64_t bytes);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_REPRO_H_
