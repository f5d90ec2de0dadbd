// A compiled call's results differ from eager's by more than rounding. comparison.h has the rule.
#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_split.h"
#include "minifier/case/values.h"
#include "minifier/checks/check.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

std::optional<Failure> ClassifyDivergence(const Outcome& /*eager*/, const Outcome& compiled) {
  if (compiled.divergences.empty()) return std::nullopt;
  const Divergence& first = compiled.divergences[0];
  return Failure{.type = "AssertionError", .message = first.detail, .divergence = first, .onset = compiled.onset};
}

std::string SignatureOfDivergence(const Failure& failure) {
  const Aspect aspect = failure.divergence.aspect;
  return absl::StrCat(static_cast<int>(Alike(aspect, Aspect::kOutputs) ? Aspect::kOutputs : aspect));
}

Match MatchDivergences(const Failure& reference, const Failure& found) {
  // A reduced wrong result keeps at least this severity, or half of the original's if that is less.
  constexpr double kLeastSeverity = 10;
  if (!Alike(reference.divergence.aspect, found.divergence.aspect)) return Match::kDifferent;
  // Many an edit makes eager raise something else.
  const bool worded = found.divergence.aspect == Aspect::kException && !reference.message.empty();
  if (worded && MaskMessage(reference.message) != MaskMessage(found.message)) return Match::kSimilar;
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

constexpr const char* kTwoRuns = R"(def run(stance):
    returned, compile = [], torch.compile

    def keep(result):
        numbers = [x for x in torch.utils._pytree.tree_leaves(result) if isinstance(x, (torch.Tensor, int, float))]
        returned.append([x.detach().clone() if torch.is_tensor(x) else x for x in numbers])
        return result

    def recording(model=None, **options):
        if model is None:
            return lambda model: recording(model, **options)
        compiled = compile(model, **options)
        if not isinstance(model, torch.nn.Module):
            return lambda *args, **kwargs: keep(compiled(*args, **kwargs))
        compiled.register_forward_hook(lambda module, args, result: keep(result))
        return compiled

    with torch.compiler.set_stance(stance), unittest.mock.patch("torch.compile", recording):
        program()
    return returned


expected, actual = run("force_eager"), run("default"))";

std::string Assertion(const Case& subject) {
  const Aspect aspect = subject.aspect;
  if (aspect == Aspect::kAliasing)
    return R"(assert actual == expected, f"storages are shared as {actual}, and in eager as {expected}")";
  if (aspect >= Aspect::kException && aspect != Aspect::kProgram)
    return R"(assert actual == expected, f"compiled gives {actual!r}, and eager {expected!r}")";
  // A gradient or a tangent may be None on one side, and assert_close raises a TypeError for that.
  const bool may_be_none = aspect == Aspect::kActivations || aspect == Aspect::kTangents;
  const std::string tolerance = FloatText(subject.tolerance);
  return absl::StrCat(
      may_be_none ? "assert str(actual).count(\"None\") == str(expected).count(\"None\"), (actual, expected)\n" : "",
      "torch.testing.assert_close(actual, expected, rtol=", aspect == Aspect::kProgram ? tolerance : "0",
      ", atol=", tolerance, ", equal_nan=True)");
}

void EmitComparison(const Case& subject, Harness& harness) {
  if (subject.aspect == Aspect::kNone) return;
  if (IsWholeScript(subject)) harness.imports.emplace_back("import unittest.mock");
  harness.compare = [whole = IsWholeScript(subject), assertion = Assertion(subject)](const std::string& eager,
                                                                                     const std::string& compiled) {
    const std::string runs =
        whole ? kTwoRuns : absl::StrCat("expected = run(", eager, ")\nactual = run(", compiled, ")");
    return Lines(absl::StrSplit(absl::StrCat(runs, "\n", assertion), '\n'));
  };
}

// The repro compares what was seen to differ, with a round tolerance under half of that difference.
Lines PublishDivergence(const Failure& failure, Case& subject) {
  const Divergence& divergence = failure.divergence;
  subject.aspect = divergence.aspect;
  if (divergence.error > 0)
    subject.tolerance = ElementValue(absl::StrCat("1e", std::floor(std::log10(divergence.error / 2))));
  // The gradients of plain arguments, and the tangents, are all compared without an expression.
  const bool of_argument = RE2::FullMatch(divergence.expression, R"(\$\d+)");
  const bool gradient = subject.aspect == Aspect::kGradients;
  if (divergence.expression.empty() || (gradient && of_argument) || subject.aspect == Aspect::kTangents) return {};
  subject.expression = divergence.expression + (gradient ? ".grad" : "");
  subject.calls.resize(std::min<size_t>(subject.calls.size(), divergence.call + 1));
  subject.catches = divergence.raised;
  return {};
}

Description DescribeDivergence(const Failure& failure) {
  constexpr std::array kTitles = {"Wrong result",       "Wrong result",      "Wrong result",   "Wrong gradients",
                                  "Wrong aliasing",     "Wrong gradients",   "Wrong tangents", "Wrong exception",
                                  "Wrong Python state", "Wrong result type", "Wrong strides",  "Wrong random state",
                                  "Wrong result"};
  return {kTitles.at(static_cast<size_t>(failure.divergence.aspect))};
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
