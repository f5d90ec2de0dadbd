// repro.py: a case's script under a header for its reader, and over a footer that holds its facts for programs.
#ifndef MATCHSTICK_MINIFIER_CHECKS_REPRO_H_
#define MATCHSTICK_MINIFIER_CHECKS_REPRO_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/checks/check.h"

namespace matchstick {

// `remarks` are further lines of the header.
std::string EmitRepro(const Case& subject, const Failure& failure, const std::string& torch, const Lines& remarks);

// The footer.
struct ReproRecord {
  struct Facts {
    Variant variant;
    Keywords options;
    std::vector<std::string> ops;
  };

  Failure failure;
  int time_limit = 0;
  bool confined = false;       // It runs Python of the user's that is compared as a whole, or a whole script.
  std::optional<Facts> facts;  // The first release stored none, nor the failure's stage.
  std::string compiler = Case().compiler;
};

absl::StatusOr<ReproRecord> ReadRecord(const std::string& repro, const std::string& name);

// Whether a plain run of a repro, with none of our measuring, fails as its footer says.
bool FailsAsRecorded(const Failure& recorded, const Failure& found);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_REPRO_H_
