// A report's lines as the program printed them, without what loggers, launchers and quoting have added.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_LINES_H_
#define MATCHSTICK_MINIFIER_TRIAGE_LINES_H_

#include "absl/strings/string_view.h"

namespace matchstick {

struct Line {
  // Whether a logger printed it, below the level of an error.
  bool logged() const;

  absl::string_view text;  // Without its margin, its indentation and the spaces at its end.
  absl::string_view margin;
  absl::string_view stream;  // The rank or worker that printed it, if the margin names one.
  bool marked = false;       // pytest marked it as part of an exception.
};

Line WithoutMargin(absl::string_view line);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_LINES_H_
