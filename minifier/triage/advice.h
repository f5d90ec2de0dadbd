// What there is to say of a group or a report: its facts, PyTorch's labels for it, and the next step.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_ADVICE_H_
#define MATCHSTICK_MINIFIER_TRIAGE_ADVICE_H_

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "minifier/triage/triage.h"

namespace matchstick {

inline constexpr const char* kAnyProgram = "YOUR_SCRIPT.py";

// The label of the module that PyTorch's triage would give it, or "".
std::string Label(const Failure& failure);
// That and the others, such as those for a regression and for a silent wrong result.
std::vector<std::string> Labels(const Triage& triage, const Group& group);
// From a bisection, or else from the corpus. Null if there is none.
const Workaround* WorkaroundFor(const Triage& triage, const Group& group);
// `matchstick run` with the option that finds the failure.
std::string RunCommandFor(const Occurrence& occurrence, const std::string& program = kAnyProgram);
// What to run next, as a shell would need it, or "".
std::string NextCommand(const Triage& triage, const Member& member);
// Rows of a name and a value: all that is known of a group beyond its kind, stage and root cause.
std::vector<std::pair<std::string, std::string>> Facts(const Triage& triage, const Group& group);
std::set<std::string> TorchVersions(const Triage& triage, const Group& group);
// Why a report is in no group, and what came of running it; or "".
std::string NoteOn(const Report& report);
// "3 reports, 4 failures in 2 groups".
std::string Tally(const Triage& triage);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_ADVICE_H_
