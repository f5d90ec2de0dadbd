// One compile or one compiled call takes longer than its limit.
#include <algorithm>
#include <csignal>

#include "minifier/checks/check.h"
#include "minifier/checks/growth.h"

namespace matchstick {
namespace {

std::optional<Failure> ClassifyHang(const Outcome& /*eager*/, const Outcome& compiled) {
  using Ending = Outcome::Ending;
  // A script's own watchdog exits with 1. It reads the stack of a running thread, which can crash it first.
  const bool as_watchdog = (compiled.ending == Ending::kExited && compiled.code == 1) ||
                           (compiled.ending == Ending::kSignal && compiled.code == SIGSEGV);
  if (compiled.ending != Ending::kTimedOut && !(as_watchdog && compiled.measurements.contains("watchdog")))
    return std::nullopt;
  Failure failure = {.stage = Stage::kRuntime, .type = "timeout"};
  if (!compiled.stacks.empty()) {
    failure.stage = StageOf(compiled.stacks.back());
    failure.compiling = IsCompiling(compiled.stacks.back());
    failure.frames = RecurringFrames(compiled.stacks);
  }
  failure.message = failure.frames.empty() ? "stuck in native code" : "stuck in " + failure.frames[0];
  failure.measurements = compiled.measurements;
  if (const std::optional<Growth> growth = GrowthOf(failure)) absl::StrAppend(&failure.message, "; ", growth->text);
  return failure;
}

Match MatchHangs(const Failure& reference, const Failure& found) {
  // A loop that merely grows is stuck in another place each time.
  const std::optional<Growth> first = GrowthOf(reference);
  if (GrowthOf(found) && found.compiling && !(first && first->superlinear) && Explains(found, reference))
    return Match::kSame;
  if (first && !Explains(found, reference)) return Match::kDifferent;
  const bool same = reference.frames.empty() || found.frames.empty()
                        ? reference.compiling == found.compiling
                        : std::ranges::find_first_of(reference.frames, found.frames) != reference.frames.end();
  return same ? Match::kSame : Match::kDifferent;
}

void ArmHang(const Limits& limits, const Failure* /*failure*/, Case& subject) {
  if (limits.seconds > 0 && subject.loop.rounds == 0) subject.time_limit = limits.seconds;
}

void HangPolicy(const Case& subject, const Failure* failure, TrialPolicy& policy) {
  // A healthy small graph compiles in a second or two, and each further op adds about a fortieth of a second.
  constexpr int kProbeSeconds = 8;
  constexpr int kProbeOpsASecond = 10;
  if (failure != nullptr) policy.stops_early = false;
  GrowthPolicy(subject, policy);
  if (subject.time_limit == 0) return;
  policy.seconds = std::min(subject.time_limit, kProbeSeconds + CountOps(subject.graph) / kProbeOpsASecond);
}

void EmitWatchdog(const Case& subject, Harness& harness) {
  if (IsRolled(subject) && !harness.compare) EmitGrowth(subject, "", harness);
  if (subject.time_limit == 0) return;
  // Or torch.compile would import it, which takes seconds, once the timer runs.
  harness.imports.emplace_back("import torch._dynamo");
  harness.setup.push_back(
      absl::StrCat("faulthandler.dump_traceback_later(timeout=", subject.time_limit, ", exit=True)"));
}

Lines PublishHang(const Failure& /*failure*/, Case& subject) {
  if (IsRolled(subject))
    return {"It compiles ever more rounds, and ends with a timeout as soon as the growth is plain."};
  return {absl::StrCat("It ends with a timeout after ", subject.time_limit, " s.")};
}

std::string ExcuseHang(const Case& subject) {
  return absl::StrCat("eager takes over ", subject.time_limit,
                      " s too, so this is not the compiler's fault. Raise --timeout.");
}

}  // namespace

extern const Check kHangCheck = {
    .name = "hang",
    .noun = "hang",
    .option = "--timeout 120",
    .vague = Check::Vague::kAtRunTime,
    .sampled = true,
    .classify = ClassifyHang,
    .match = MatchHangs,
    .arm = ArmHang,
    .policy = HangPolicy,
    .emit = EmitWatchdog,
    .publish = PublishHang,
    .describe = [](const Failure& /*failure*/) { return Description{"Hang"}; },
    .excuse = ExcuseHang,
};

}  // namespace matchstick
