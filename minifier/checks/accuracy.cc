// A compiled call's results differ from eager's by more than rounding. comparison.h has the rule.
#include <algorithm>
#include <cmath>

#include "minifier/case/values.h"
#include "minifier/checks/check.h"

namespace matchstick {
namespace {

std::optional<Failure> ClassifyDivergence(const Outcome& /*eager*/, const Outcome& compiled) {
  if (compiled.divergences.empty()) return std::nullopt;
  return Failure{
      .type = "AssertionError", .message = compiled.divergences[0].detail, .divergence = compiled.divergences[0]};
}

std::string SignatureOfDivergence(const Failure& failure) {
  const Aspect aspect = failure.divergence.aspect;
  return absl::StrCat(static_cast<int>(Alike(aspect, Aspect::kOutputs) ? Aspect::kOutputs : aspect));
}

Match MatchDivergences(const Failure& reference, const Failure& found) {
  // A reduced wrong result keeps at least this severity, or half of the original's if that is less.
  constexpr double kLeastSeverity = 10;
  if (!Alike(reference.divergence.aspect, found.divergence.aspect)) return Match::kDifferent;
  const bool gross = found.divergence.severity >= std::min(kLeastSeverity, reference.divergence.severity / 2);
  return gross ? Match::kSame : Match::kSimilar;
}

void ArmComparison(const Limits& limits, const Failure* failure, Case& subject) {
  if (failure != nullptr) subject.aspect = failure->divergence.aspect;
  if (failure == nullptr && limits.accuracy)
    subject.aspect = HasBackward(subject) ? Aspect::kGradients : Aspect::kOutputs;
}

void ComparisonPolicy(const Case& subject, const Failure* /*failure*/, TrialPolicy& policy) {
  policy.compares = subject.aspect != Aspect::kNone;
}

void EmitComparison(const Case& subject, Harness& harness) {
  if (subject.aspect == Aspect::kNone) return;
  const std::string assertion =
      subject.aspect == Aspect::kAliasing
          ? R"(assert actual == expected, f"storages are shared as {actual}, and in eager as {expected}")"
          : absl::StrCat("torch.testing.assert_close(actual, expected, rtol=0, atol=", FloatText(subject.tolerance),
                         ", equal_nan=True)");
  harness.compare = [assertion](const std::string& eager, const std::string& compiled) {
    return Lines{absl::StrCat("expected = run(", eager, ")"), absl::StrCat("actual = run(", compiled, ")"), assertion};
  };
}

// The repro compares what was seen to differ, with a round tolerance under half of that difference.
Lines PublishDivergence(const Failure& failure, Case& subject) {
  subject.aspect = failure.divergence.aspect;
  const double error = failure.divergence.error;
  if (error > 0) subject.tolerance = ElementValue(absl::StrCat("1e", std::floor(std::log10(error / 2))));
  return {};
}

Description DescribeDivergence(const Failure& failure) {
  const Aspect aspect = failure.divergence.aspect;
  return {aspect == Aspect::kGradients  ? "Wrong gradients"
          : aspect == Aspect::kAliasing ? "Wrong aliasing"
                                        : "Wrong result"};
}

}  // namespace

extern const Check kAccuracyCheck = {
    .name = "accuracy",
    .noun = "wrong result",
    .option = "--accuracy",
    .vague = Check::Vague::kAlways,
    .asserted = true,
    .classify = ClassifyDivergence,
    .signature = SignatureOfDivergence,
    .match = MatchDivergences,
    .arm = ArmComparison,
    .policy = ComparisonPolicy,
    .emit = EmitComparison,
    .publish = PublishDivergence,
    .describe = DescribeDivergence,
};

}  // namespace matchstick
