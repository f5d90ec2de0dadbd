#include "minifier/checks/check.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

// Messages quote the user's traceback for the node at fault. Its last frame is the line that the node came from.
void AddQuotedLine(const std::string& messages, std::vector<SourceLine>& blamed) {
  static const LazyRE2 kFrame = {R"re(File "([^"]+)", line (\d+), in (\S+)\n *(.*))re"};
  re2::StringPiece rest(messages);
  SourceLine line;
  while (RE2::FindAndConsume(&rest, *kFrame, &line.file, &line.line, &line.function, &line.code)) {
  }
  if (!line.file.empty() && blamed.empty()) blamed.push_back(line);
}

}  // namespace

// NOLINTNEXTLINE(readability-redundant-declaration): it is so only where the folder is compiled as one unit.
extern const Check kAccuracyCheck, kRecompilesCheck, kRanksCheck, kOomCheck, kHangCheck, kCrashCheck;
// NOLINTNEXTLINE(readability-redundant-declaration)
extern const Check kSlowCheck, kMemoryCheck, kSlowCompileCheck;

std::span<const Check* const> Checks() {
  static constexpr std::array kTable = {&kAccuracyCheck, &kSlowCheck, &kMemoryCheck,      &kRecompilesCheck,
                                        &kRanksCheck,    &kOomCheck,  &kSlowCompileCheck, &kHangCheck,
                                        &kCrashCheck,    &kErrorCheck};
  return kTable;
}

const Check* CheckNamed(const std::string& name, const std::string& type) {
  for (const Check* check : Checks()) {
    if (check->only_type != nullptr && check->only_type != type) continue;
    if (check->name == name || (check->once_an_error != nullptr && check->once_an_error == type)) return check;
  }
  return &kErrorCheck;
}

std::optional<Failure> Classify(const Outcome& outcome, const Outcome& eager, Aspect preferred) {
  const auto is_preferred = [&](const Divergence& divergence) { return Alike(divergence.aspect, preferred); };
  if (!std::ranges::is_partitioned(outcome.divergences, is_preferred)) {
    Outcome reordered = outcome;
    std::stable_partition(reordered.divergences.begin(), reordered.divergences.end(), is_preferred);
    return Classify(reordered, eager);
  }
  for (const Check* check : Checks()) {
    std::optional<Failure> failure = check->classify(eager, outcome);
    if (!failure) continue;
    failure->check = check;
    failure->peak_bytes = outcome.peak_bytes;
    failure->blamed = outcome.blamed;
    failure->suspects = outcome.suspects;
    failure->nodes = outcome.nodes;
    failure->measurements.insert(outcome.measurements.begin(), outcome.measurements.end());
    if (!outcome.exceptions.empty()) AddQuotedLine(outcome.exceptions[0].message, failure->blamed);
    return failure;
  }
  return std::nullopt;
}

void Arm(const Limits& limits, const std::optional<Failure>& failure, Case& subject) {
  for (const Check* check : Checks()) {
    if (check->arm != nullptr && (!failure || failure->check == check))
      check->arm(limits, failure ? &*failure : nullptr, subject);
  }
}

TrialPolicy PolicyFor(const Case& subject, const std::optional<Failure>& failure) {
  // A later round of the script starts from what an earlier one built.
  TrialPolicy policy = {.stops_early = failure && failure->compiling && subject.attempts == 1 && !subject.warm};
  policy.stops_early &= !subject.earlier.exists() && !IsWholeScript(subject);
  if (IsWholeScript(subject)) {
    policy.repeats = 0;
    policy.confirmations = absl::StrContains(subject.definitions.back().text, "Thread") ? 3 : 0;
  }
  for (const Check* check : Checks()) {
    if (check->policy != nullptr)
      check->policy(subject, failure && failure->check == check ? &*failure : nullptr, policy);
  }
  return policy;
}

std::string ScriptOf(const Case& subject) {
  Harness harness;
  for (const Check* check : Checks()) {
    if (check->emit != nullptr) check->emit(subject, harness);
  }
  return EmitScript(subject, harness).text;
}

}  // namespace matchstick
