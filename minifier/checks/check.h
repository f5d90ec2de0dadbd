// A check is all that is known about one kind of failure. Code outside this folder asks a failure's check what to do,
// and never which check it is.
#ifndef MATCHSTICK_MINIFIER_CHECKS_CHECK_H_
#define MATCHSTICK_MINIFIER_CHECKS_CHECK_H_

#include <optional>
#include <span>
#include <string>

#include "minifier/checks/signature.h"
#include "minifier/emit/emit_script.h"

namespace matchstick {

// The limits that the user gave, or that the program ran under. 0 is none.
struct Limits {
  int seconds = 0;
  int64_t bytes = 0;
  bool accuracy = false;
  int64_t free_bytes = 0;  // What this machine has to spare, once the case is to be replayed on it.
};

// How the trials of a case are run. A verdict is remembered only for the policy that gave it.
struct TrialPolicy {
  // A trial that fails has waited out a limit, or has used one up.
  bool waits() const { return seconds > 0; }
  bool costly() const { return seconds > 0 || bytes > 0; }

  int seconds = 0;  // The script's own limits, with a margin: a result should not be on the edge of the real ones.
  int64_t bytes = 0;
  int repeats = 4;           // How many runs of a small case show whether it is flaky.
  int confirmations = 0;     // How many more runs must fail too. An edit to a script can make a race rarer.
  bool compares = false;     // Every compiled call is compared with eager.
  bool alone = false;        // No other trial runs meanwhile.
  bool stops_early = false;  // It has passed once it gets further into the compiler than the failure did.
  bool measures = false;     // The script measures its own cost, and repeats whatever it needs to.
  bool timed = false;        // No other trial runs while it does.
  bool dry = false;          // Generated kernels are neither built nor run: only what is allocated for them matters.
  bool coarse = false;       // Each trial compiles several times, so fine details are not worth one.
};

struct Description {
  std::string title;   // For an issue, such as "Wrong gradients". Without one, the root cause is used.
  std::string nature;  // Whose fault it is, where that can be said.
};

// `arm`, `policy` and `emit` see cases of every kind, and go by what `arm` has put there. Their `Failure*` is null
// unless the case has this check's failure.
struct Check {
  // When failures from different programs have one signature, and are told apart only by their repros.
  enum class Vague { kNever, kAtRunTime, kAlways };

  const char* name;         // The `kind` of stored files.
  const char* noun;         // In messages.
  const char* option = "";  // What `matchstick run` needs to find it.
  Vague vague = Vague::kNever;
  bool worded = false;                  // Its message tells one from another.
  bool asserted = false;                // Its repro reports it with an AssertionError of its own.
  bool sampled = false;                 // Its frames are samples, which vary from run to run.
  bool rare = false;                    // Two of one type and stage are worth comparing.
  bool performance = false;             // The program's results are right, and cost too much.
  bool worse_than_raising = false;      // It is the compiler's fault even where eager raises.
  const char* only_type = nullptr;      // What tells it from a later check of the same name.
  const char* once_an_error = nullptr;  // The exception under which an earlier release stored it.

  std::optional<Failure> (*classify)(const Outcome& eager, const Outcome& compiled);
  std::string (*signature)(const Failure&) = SignatureOfCause;
  Match (*match)(const Failure& reference, const Failure& found) = MatchCauses;
  // Makes a case look for this kind of failure.
  void (*arm)(const Limits&, const Failure*, Case&) = nullptr;
  void (*policy)(const Case&, const Failure*, TrialPolicy&) = nullptr;
  void (*emit)(const Case&, Harness&) = nullptr;
  // Fits the final case to what was seen of it, and returns lines for the repro's header.
  Lines (*publish)(const Failure&, Case&) = nullptr;
  Description (*describe)(const Failure&);
  // For a regression: sets the case's limits by how it ran on the other PyTorch.
  void (*calibrate)(const Outcome& baseline, Case&) = nullptr;
  // What a run measured, in words, whether or not it failed.
  std::string (*figures)(const Measurements&) = nullptr;
  // Only for a kind that is the running out of something: what to say if eager runs out too.
  std::string (*excuse)(const Case&) = nullptr;
};

// The table. The first check that classifies an outcome has it.
std::span<const Check* const> Checks();
// The error check stands in for a name that is not in the table.
const Check* CheckNamed(const std::string& name, const std::string& type = "");

// Nothing if the run passed. Of several divergences, the first whose aspect is like `preferred` is taken.
std::optional<Failure> Classify(const Outcome& outcome, const Outcome& eager = {}, Aspect preferred = Aspect::kNone);
// Arms the failure's check, or without a failure every check that has a limit.
void Arm(const Limits& limits, const std::optional<Failure>& failure, Case& subject);
TrialPolicy PolicyFor(const Case& subject, const std::optional<Failure>& failure);
// The case's script with what its checks add. Trials run this text, and repro.py is this text under a header.
std::string ScriptOf(const Case& subject);

inline bool Exhausts(const Failure& failure) { return failure.check->excuse != nullptr; }
inline bool IsVague(const Failure& failure) {
  return failure.check->vague >= (failure.compiling ? Check::Vague::kAlways : Check::Vague::kAtRunTime);
}

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CHECKS_CHECK_H_
