// What one line of a report is, by the rules of every dialect.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_CLUES_H_
#define MATCHSTICK_MINIFIER_TRIAGE_CLUES_H_

#include "absl/strings/string_view.h"
#include "minifier/triage/dialect.h"

namespace matchstick {

// The groups of the rule that matched. They point into the line.
struct Clue {
  Role role = Role::kNone;
  absl::string_view file;
  int line = 0;
  absl::string_view function;
  absl::string_view name;
  absl::string_view value;  // Without such a group, the rest of the line.
  absl::string_view lead;   // What stands before it, if it does not start the line.
};

Clue ClueOf(absl::string_view line);
// The first exception in the middle of the line, or a clue without a role.
Clue QuotedException(absl::string_view line);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_CLUES_H_
