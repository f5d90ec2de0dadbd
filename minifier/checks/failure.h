// A failure: an outcome cut down to its root cause, by the check of its kind.
#ifndef MATCHSTICK_MINIFIER_CHECKS_FAILURE_H_
#define MATCHSTICK_MINIFIER_CHECKS_FAILURE_H_

#include <string>
#include <vector>

#include "minifier/outcome/outcome_json.h"

namespace matchstick {

struct Check;
extern const Check kErrorCheck;

struct Failure {
  bool operator==(const Failure&) const = default;
  // Whether `divergence` holds a measured difference from eager.
  bool diverges() const { return divergence.severity > 0; }
  // 0 if that was not measured.
  double measured(const std::string& name) const { return NumberIn(measurements, name); }

  const Check* check = &kErrorCheck;  // Its kind.
  Stage stage = Stage::kUnknown;
  std::string type;        // The root exception, or the signal.
  std::string message;     // Its one line that says most.
  std::string op;          // The op that the compiler named.
  bool compiling = false;  // As against running what was compiled.
  // The innermost frames, as "file:function", innermost first. For a hang, those that it kept coming back to.
  std::vector<std::string> frames;
  std::vector<SourceLine> blamed;
  std::vector<std::string> suspects;
  Names nodes;
  std::vector<std::string> hints;  // PyTorch's own advice.
  Divergence divergence;
  Onset onset;
  std::string ranks;  // Those of the program that met it, such as "rank 1 of 4".
  int64_t peak_bytes = 0;
  Measurements measurements;
  std::vector<std::string> remarks;  // What else was seen of it in the program, in sentences.
  bool tentative = false;            // It is only suspected, and is no failure unless a replay shows it.
};

// Every file and program gets a failure in this one form. It always has its kind, stage, type and message.
MATCHSTICK_DECLARE_JSON(Failure);

// The type of the "failure" of a case that the user's own test accepts.
inline constexpr const char* kAcceptedByTest = "--test";

// For the checks: the root cause under its wrappers, and the place of a death.
Failure FromExceptions(const std::vector<Exception>& chain);
Failure FromSignal(const Outcome& outcome);

// The name of an error that poisons a CUDA context, and that surfaces at some later call unless launches wait. Else "".
std::string GpuFault(const Failure& failure);
// Whether it is such an error, and launches did not wait.
bool IsLateGpuFault(const Failure& failure);
// Whether it is only what a rank sees when another has died.
bool LostItsPeer(const Failure& failure);
// Whether it failed for want of a GPU, a driver or a PyTorch with CUDA.
bool LacksGpu(const Failure& failure);

// "the gradient of embed.weight, in step 30, at train.py:12: ...", or "" if that is not known.
std::string OnsetText(const Onset& onset);
// "KeyError: 'buf3'".
std::string RootCause(const Failure& failure);
// One line for the user, such as "error in inductor: KeyError: 'buf3'".
std::string Describe(const Failure& failure);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_FAILURE_H_
