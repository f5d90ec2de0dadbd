// A compile ends, but only after a long time. Its replays are those of a hang, with a shorter limit.
#include <cmath>

#include "minifier/checks/growth.h"
#include "minifier/checks/performance.h"
#include "support/text.h"

namespace matchstick {
extern const Check kHangCheck, kSlowCompileCheck;  // NOLINT(readability-redundant-declaration)

namespace {

constexpr const char* kSlowCompile = "slow_compile";  // The program's seconds, among a case's limits and its figures.

std::optional<Failure> ClassifySlowCompile(const Outcome& eager, const Outcome& compiled) {
  if (!compiled.measurements.contains(kSlowCompile)) return std::nullopt;
  return kHangCheck.classify(eager, compiled);
}

Match MatchSlowCompiles(const Failure& reference, const Failure& found) {
  const std::optional<Growth> growth = GrowthOf(found);
  if (!growth) return found.compiling ? Match::kSame : Match::kDifferent;
  return Explains(found, reference) || (growth->superlinear && !GrowthOf(reference)) ? Match::kSame : Match::kDifferent;
}

void ArmSlowCompile(const Limits& /*limits*/, const Failure* failure, Case& subject) {
  constexpr double kKeptShare = 0.25;
  if (failure == nullptr || failure->measured(kWaited) == 0) return;
  subject.limits[kSlowCompile] = std::ceil(failure->measured(kWaited));
  if (subject.loop.rounds == 0)
    subject.time_limit = static_cast<int>(std::ceil(kKeptShare * failure->measured(kWaited)));
}

void EmitSlowCompile(const Case& subject, Harness& harness) {
  if (!subject.limits.contains(kSlowCompile)) return;
  const std::string entry = absl::StrCat(Quote(kSlowCompile), ": ", subject.limits.at(kSlowCompile));
  if (IsRolled(subject)) return EmitGrowth(subject, entry + ", ", harness);
  harness.setup.push_back(absl::StrCat("figures = {", entry, "}  # The seconds that the program waited."));
}

Description DescribeSlowCompile(const Failure& failure) {
  const std::optional<Growth> growth = GrowthOf(failure);
  if (!growth || growth->superlinear) return {"Slow compile"};
  return {"Slow compile",
          "This is not a bug: the tracer unrolls Python's loops, and each round is compiled anew. Compile the loop's "
          "body as a function of its own, and leave the loop uncompiled."};
}

}  // namespace

const Check kSlowCompileCheck = {
    .name = "slow_compile",
    .noun = "slow compile",
    .option = "--performance",
    .vague = Check::Vague::kAlways,
    .sampled = true,
    .performance = true,
    .classify = ClassifySlowCompile,
    .signature = [](const Failure& /*failure*/) { return std::string(); },
    .match = MatchSlowCompiles,
    .arm = ArmSlowCompile,
    .policy = [](const Case& /*subject*/, const Failure* failure,
                 TrialPolicy& policy) { policy.stops_early &= failure == nullptr; },
    .emit = EmitSlowCompile,
    .publish = [](const Failure& failure, Case& subject) { return kHangCheck.publish(failure, subject); },
    .describe = DescribeSlowCompile,
    .excuse =
        [](const Case& /*subject*/) { return std::string("eager is as slow, so this is not the compiler's fault."); },
};

Failure SlowCompileFailure(const std::string& function, double seconds) {
  return {.check = &kSlowCompileCheck,
          .type = "timeout",
          .message = absl::StrCat(function, " takes ", SecondsText(seconds), " to compile"),
          .compiling = true,
          .measurements = {{kWaited, {seconds}}}};
}

}  // namespace matchstick
