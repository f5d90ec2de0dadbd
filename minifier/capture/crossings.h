// What crossed each compiled call in one run of a program, and where two runs first differ.
#ifndef MATCHSTICK_CAPTURE_CROSSINGS_H_
#define MATCHSTICK_CAPTURE_CROSSINGS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/checks/failure.h"
#include "support/files.h"

namespace matchstick {

// A summary of one argument or result. Its projections move about as far as its values do.
struct CrossingPart {
  std::string text;  // All that must be the very same.
  double length = 0;
  std::vector<double> projections;
  bool coarse = false;  // It was computed with 16 bits or fewer.
  bool discrete = false;
};

// A compiled call, or a backward.
struct Crossing {
  std::string name;
  SourceLine line;
  std::map<std::string, CrossingPart> parts;
  bool drew = false;  // Random numbers.
};

struct CompiledFrame {
  SourceLine line;
  std::optional<Case> subject;  // Its source and its first call, if those were asked for.
};

struct ProcessTrace {
  std::string torch;
  std::map<std::string, std::string> environment;
  std::string script;    // The name of the main script, if it is one of the user's.
  std::string text;      // Its source.
  std::string function;  // The same as a function.
  int begun = 0;         // Crossings, finished or not.
  std::vector<Crossing> crossings;
  std::vector<CompiledFrame> frames;
  std::optional<Outcome> fatal;
  bool past = false;  // It was stopped, having got further than it was asked to.
};

using Traces = std::map<std::string, ProcessTrace>;  // By a name that is the same in each run.

absl::StatusOr<Traces> ReadTraces(const Path& folder);

struct Difference {
  std::string process;
  int index = 0;  // Among that process's crossings.
  Onset onset;
  std::string detail;
  bool of_count = false;  // One run made more calls.
  double error = 0;       // Relative. It is 0 for a difference that is no matter of degree.
};

struct Agreement {
  std::optional<Difference> difference;  // The first.
  int compared = 0;
  int empty = 0;         // Crossings that had no number to compare.
  bool drifted = false;  // The runs came too far apart to compare the rest.
};

// Training makes rounding errors grow, so only an error far above all earlier ones is a difference, and none below
// `least`.
Agreement CompareTraces(const Traces& compiled, const Traces& uncompiled, double least = 0);

}  // namespace matchstick

#endif  // MATCHSTICK_CAPTURE_CROSSINGS_H_
