// From lines to traces: each traceback, stack dump or repro of a report, as it was printed. Nothing is judged here.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_TRACES_H_
#define MATCHSTICK_MINIFIER_TRIAGE_TRACES_H_

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace matchstick {

struct PrintedFrame {
  absl::string_view file;
  int line = 0;
  absl::string_view function;
  absl::string_view code;
};

struct PrintedException {
  absl::string_view type;  // As printed, with its module. Empty if the traceback is cut off before it.
  std::string message;
  std::vector<PrintedFrame> frames;  // Outermost first.
  bool unrelated = false;            // It was raised while the one before was handled, and not from it.
  bool lacks_inner_frames = false;   // Something is left out after the last of them.
};

struct Trace {
  enum class Kind { kExceptions, kSignal, kTimeout, kDiagnostic, kRepro, kVerdict, kRecompileLimit };

  Kind kind = Kind::kExceptions;
  // Causes first. For the other kinds there is one: a signal with its stack, or a repro's text as the message.
  std::vector<PrintedException> chain;
  std::vector<PrintedFrame> user_stack;
  std::vector<PrintedFrame> native;  // Innermost first.
  absl::string_view diagnostic;      // What native code said just before, or the guard that failed.
  absl::string_view foretold;        // The exception that those words lead to.
  absl::string_view text;            // All its lines, as they stand in the report.
  int line = 0;
  int passage = 0;  // Traces with different numbers are from different runs.
  bool swallowed = false;
  bool quoted = false;    // It is only quoted, in the middle of a line.
  bool headless = false;  // It lacks the line that announces its frames, or some of them.
};

using Versions = std::map<std::string, std::string>;

// Hands over each trace once it is complete, and returns the versions that the text names. The views point into `text`,
// which has been normalized.
Versions ReadTraces(absl::string_view text, absl::FunctionRef<void(const Trace&)> take);

// Whether the exception, by any of the names that it has had, is the one for running into the recompile limit.
bool IsRecompileLimit(absl::string_view type, absl::string_view message);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_TRACES_H_
