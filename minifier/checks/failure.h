// A failure: an outcome cut down to its root cause.
#ifndef MATCHSTICK_MINIFIER_CHECKS_FAILURE_H_
#define MATCHSTICK_MINIFIER_CHECKS_FAILURE_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/outcome/outcome.h"

namespace matchstick {

struct Failure {
  enum class Kind { kError, kCrash, kOom, kHang, kAccuracy };

  bool operator==(const Failure&) const = default;

  Kind kind = Kind::kError;
  std::string stage = "unknown";  // dynamo, aot, inductor, backend, runtime, user or unknown.
  std::string type;               // The root exception, or the signal.
  std::string message;            // Its one line that says most.
  std::string op;                 // The op that the compiler named.
  bool compiling = false;         // As against running what was compiled.
  // The innermost frames, as "file:function", innermost first. For a hang, those that it kept coming back to.
  std::vector<std::string> frames;
  std::vector<SourceLine> blamed;
  std::vector<std::string> suspects;
  std::vector<std::string> hints;  // PyTorch's own advice.
  Divergence divergence;           // For a wrong result.
  int64_t peak_bytes = 0;
};

// The type of the "failure" of a case that the user's own test accepts.
inline constexpr const char* kAcceptedByTest = "--test";

// Nothing if the run passed. Of several divergences, the first whose aspect is like `preferred` is taken.
std::optional<Failure> Classify(const Outcome& outcome, Aspect preferred = Aspect::kNone);

// The name of an error that poisons a CUDA context, and that surfaces at some later call unless launches wait. Else "".
std::string GpuFault(const Failure& failure);
// Whether it failed for want of a GPU, a driver or a PyTorch with CUDA.
bool LacksGpu(const Failure& failure);

// Whether two aspects show the same kind of wrong result.
bool Alike(Aspect left, Aspect right);

std::string KindName(Failure::Kind kind);
// One line for the user, such as "error in inductor: KeyError: 'buf3'".
std::string Describe(const Failure& failure);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_FAILURE_H_
