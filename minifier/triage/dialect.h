// A dialect is one way in which tools print a failure, given as rules that say what a line of it is. To add one, write
// its rules in a file and give it a row in clues.cc.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_DIALECT_H_
#define MATCHSTICK_MINIFIER_TRIAGE_DIALECT_H_

#include <initializer_list>
#include <string>

namespace matchstick {

enum class Role {
  kNone,
  kTraceback,          // A traceback starts.
  kInnerTraceback,     // The same, inside the message of the exception that passed it on.
  kFrame,              // `file`, `line`, `function`; its source may follow.
  kListedFrame,        // The same, followed by numbered source.
  kListing,            // Numbered source; with `line`, the one that was running.
  kDefinition,         // A `function` starts, which may be that of the next kFrameAfterSource.
  kFrameAfterSource,   // `file`, `line`; with `name`, it is the last frame of the exception before it.
  kException,          // `name`; the rest of the line starts its message.
  kPossibleException,  // The same, if frames came before it.
  kQuotedException,    // The same, in the middle of a line.
  kMention,            // An exception in a summary.
  kCause,              // The exception above is the cause of the one below.
  kContext,            // The one below was raised while that above was handled.
  kUserStack,          // The frames that follow are the user's own, quoted by the compiler.
  kSwallowed,          // The next traceback is only logged, and the program goes on.
  kGap,                // The author has left something out.
  kRecompileLimit,     // A function has run into it.
  kRecompiled,         // Its `function`, `file` and `line`.
  kFailedGuard,        // The reason for its last compile, in the rest of the line.
  kEnd,                // What came before is complete.
  kTest,               // The same, and the report of a test starts.
  kFence,              // The same, and what follows is from another run.
  kSignal,             // A process died; `name` is the signal, or the words for it.
  kTimeout,            // A process was stuck.
  kThread,             // A stack follows, innermost frame first; with `name`, that of the thread at fault.
  kDumpedFrame,        // `file`, `line`, `function`.
  kNativeFrame,        // `function`, and the library as `file`.
  kDiagnostic,         // Native code's own words, in the rest of the line; `name` is the failure that they lead to.
  kVersion,            // Of `name`, as `value`.
  kRepro,              // A repro.py starts.
  kRecord,             // Its last line.
  kVerdict,            // Matchstick's own line on a failure.
};

struct Rule {
  Role role;
  // RE2 syntax over bytes, matched at the start of a line that has lost its margin and indentation. The groups that
  // count are named. Every line is read for as long as any rule could still match, so a pattern should fail early.
  std::string pattern;
  const char* name = "";  // For a pattern without that group.
};

// "error|crash|...": what Matchstick calls each kind of failure.
std::string FailureNouns();

using Dialect = std::initializer_list<Rule>;

extern const Dialect kPython;
extern const Dialect kPytest;
extern const Dialect kIPython;
extern const Dialect kRich;
extern const Dialect kFaulthandler;
extern const Dialect kSignals;
extern const Dialect kNative;
extern const Dialect kCompilers;
extern const Dialect kTorch;
extern const Dialect kEnvironment;
extern const Dialect kMarkdown;
extern const Dialect kMatchstick;

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_DIALECT_H_
