// What was seen of one run of a script or of the user's program. Python fills it in; it holds no judgement.
#ifndef MATCHSTICK_MINIFIER_OUTCOME_OUTCOME_H_
#define MATCHSTICK_MINIFIER_OUTCOME_OUTCOME_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "minifier/case/case.h"
#include "minifier/outcome/gates.h"

namespace matchstick {

struct Frame {
  bool operator==(const Frame&) const = default;

  std::string file;
  int line = 0;
  std::string function;
};

using Stack = std::vector<Frame>;  // Outermost first.

struct Exception {
  bool operator==(const Exception&) const = default;

  std::string type;
  std::string message;
  Stack frames;
};

// A result of a compiled call that differs from eager's by more than rounding.
struct Divergence {
  bool operator==(const Divergence&) const = default;

  Aspect aspect = Aspect::kOutputs;
  int index = 0;           // Among the call's outputs or inputs.
  std::string detail;      // In words: how many elements differ, and the worst one.
  double severity = 0;     // The worst error over what rounding could explain.
  double error = 0;        // That error itself; 0 where it is not a finite number.
  std::string expression;  // In place of the index, for a whole call. It is as a case's.
  int call = 0;            // Among the script's.
  bool raised = false;     // That call raised, as it does in eager.
};

// Where in the user's program a wrong result first showed.
struct Onset {
  bool operator==(const Onset&) const = default;

  std::string what;  // In the program's words, such as "the gradient of embed.weight".
  int step = 0;      // How often that compiled function had been called before.
  SourceLine line;
  std::vector<std::pair<int, double>> errors;  // The largest relative one in each step that was checked.
};

// A number or a text that Python took down for some check, such as the guard that failed.
struct Measurement {
  bool operator==(const Measurement&) const = default;

  double number = 0;
  std::string text;
};

using Measurements = std::map<std::string, Measurement>;

// 0 if it is not there.
inline double NumberIn(const Measurements& measurements, const std::string& name) {
  const auto found = measurements.find(name);
  return found == measurements.end() ? 0 : found->second.number;
}

// How far into the compiler a run got, in order.
enum class Reach {
  kTracing,  // Inductor was not called.
  kAot,      // It was not given an ATen graph.
  kSource,   // It built and loaded no code.
  kSyntax,   // The C++ compiler found an error in the first code that it was given.
  kAll,
};

struct Outcome {
  enum class Ending {
    kFinished,
    kRaised,
    kSignal,    // `code` is the signal.
    kExited,    // `code` is the status.
    kTimedOut,  // Stopped from outside, at the end of the time that it was allowed.
    kLost,      // The worker died or spoke nonsense.
  };

  bool operator==(const Outcome&) const = default;

  Ending ending = Ending::kFinished;
  int code = 0;
  std::vector<Exception> exceptions;  // The one that was raised, then its causes.
  std::vector<Stack> stacks;          // At a signal, or sampled during a hang.
  std::vector<SourceLine> blamed;     // The lines of the nodes that the compiler was working on.
  std::vector<std::string> suspects;  // Their ATen ops, such as "relu".
  Names nodes;                        // Their names, in Dynamo's graph and in the ATen graph.
  std::vector<Divergence> divergences;
  Onset onset;
  Measurements measurements;
  std::vector<std::string> caveats;  // What the accuracy check could not do.
  Reach reach = Reach::kAll;
  int64_t peak_bytes = 0;
  double seconds = 0;
  std::string output;  // The end of what was printed.

  // From an observing run: the values of each call, and their storages.
  std::vector<std::map<std::string, Value>> values;
  std::map<std::string, Storage> storages;
  std::vector<Syntax> syntax;  // For each of the job's sources.

  std::vector<GateUse> gates;  // From a gated run.
  Keywords options;            // From an eager run: what the script passed to torch.compile.
  Names read_early;            // From a run that imported ahead: the settings that those imports read.
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_OUTCOME_OUTCOME_H_
