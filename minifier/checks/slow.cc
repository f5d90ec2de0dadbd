// Compiled code takes longer than eager, or than it does on another PyTorch.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "minifier/case/devices.h"
#include "minifier/checks/performance.h"
#include "support/text.h"

namespace matchstick {
extern const Check kSlowCheck;  // NOLINT(readability-redundant-declaration)

namespace {

// A pair of calls counts as slow if compiled takes `kRatio` times eager's time and `kLoss` seconds more.
constexpr const char* kRatio = "slow_ratio";
constexpr const char* kLoss = "slow_seconds";
constexpr const char* kOneThread = "one_thread";
constexpr const char* kRegression = "regression";  // The least factor between the two versions.

// A smaller case keeps this share of the loss, so that the search cannot slip to the overhead of a tiny call.
constexpr double kKeptLoss = 1.0 / 3;

constexpr double kEagersNoise = 1.2;

constexpr const char* kPairs = R"(def measure(*steps):
    """Times eager and compiled in turn, until one answer leads by six pairs."""
    pairs, lead = [], 0
    while abs(lead) < 6 and len(pairs) < 60:
        pairs.append([timeit.timeit($step, number=1$timer) for step in steps])
        lead += 1 if pairs[-1][1] > $ratio * pairs[-1][0] + $loss else -1
    eager, compiled = (1000 * statistics.median(seconds) for seconds in zip(*pairs))
    return {"eager_ms": eager, "compiled_ms": compiled, "lead": lead})";

constexpr const char* kTimedRuns = R"(figures = measure(run($eager), run($compiled))
assert $passes, "compiled takes {compiled_ms:.2f} ms, and eager {eager_ms:.2f} ms".format(**figures))";

// The times of a failure, and what compiled code should have taken: as long as eager, or as on the other PyTorch.
struct Times {
  explicit Times(const Measurements& measured)
      : eager(NumberIn(measured, "eager_ms") / 1e3),
        compiled(NumberIn(measured, "compiled_ms") / 1e3),
        earlier(NumberIn(measured, "baseline_compiled_ms") / 1e3),
        due(earlier > 0 ? eager * earlier * 1e3 / NumberIn(measured, "baseline_eager_ms") : eager) {}

  // Both ways of comparing two versions must agree, since eager may have changed too.
  double factor() const { return compiled / std::max(due, earlier); }
  double loss() const { return compiled - std::max(due, earlier); }

  double eager;
  double compiled;
  double earlier;
  double due;
};

std::string TimesText(const std::string& what, const Times& times) {
  const std::string start = absl::StrCat(what, " takes ", SecondsText(times.compiled));
  if (times.earlier > 0) return absl::StrCat(start, ", and ", SecondsText(times.earlier), " on the other PyTorch");
  return absl::StrFormat("%s, which is %.1f times eager's %s", start, times.factor(), SecondsText(times.eager));
}

std::string SlowFigures(const Measurements& measured) {
  return measured.contains("eager_ms") ? TimesText("compiled code", Times(measured)) : "";
}

std::optional<Failure> ClassifySlow(const Outcome& /*eager*/, const Outcome& compiled) {
  if (!compiled.measurements.contains("lead") || compiled.ending != Outcome::Ending::kRaised) return std::nullopt;
  return Failure{.type = "AssertionError", .message = SlowFigures(compiled.measurements)};
}

// Against eager, the script's own limits say all. Against another PyTorch they are only the threshold.
Match MatchSlow(const Failure& reference, const Failure& found) {
  const Times first(reference.measurements);
  const Times now(found.measurements);
  if (now.earlier == 0) return Match::kSame;
  if (now.factor() < found.measured(kRegression)) return Match::kDifferent;
  if (first.earlier == 0) return Match::kSame;
  return now.factor() >= std::sqrt(first.factor()) && now.loss() >= kKeptLoss * first.loss() ? Match::kSame
                                                                                             : Match::kSimilar;
}

void SlowPolicy(const Case& subject, const Failure* failure, TrialPolicy& policy) {
  if (failure != nullptr || subject.limits.contains(kRatio)) policy.measures = policy.timed = true;
}

void EmitTiming(const Case& subject, Harness& harness) {
  if (!subject.limits.contains(kRatio)) return;
  const bool on_gpu = !GpusOf(subject).empty();
  const bool one_thread = subject.limits.contains(kOneThread) && !on_gpu;
  Append(harness.imports, {"import statistics", "import timeit"});
  if (one_thread) {
    harness.imports.emplace_back("import time");
    harness.setup.emplace_back("torch.set_num_threads(1)  # Other processes do not disturb one thread's CPU time.");
  }
  // A regression may leave compiled code faster than eager, and then eager itself would not pass.
  const bool beats_eager = NeedsBaseline(subject) && subject.limits.at(kRatio) < kEagersNoise;
  const char* work = FindOption(subject.options, "backend") ? "stats" : "inductor";
  const std::string passes =
      absl::StrCat(R"(figures["lead"] < 6)",
                   beats_eager ? absl::StrCat(" or not torch._dynamo.utils.counters[", Quote(work), "]") : "");
  harness.function = absl::StrReplaceAll(
      kPairs, {{"$step", on_gpu ? "lambda: (step(), torch.cuda.synchronize()), torch.cuda.synchronize" : "step"},
               {"$timer", one_thread ? ", timer=time.thread_time" : ""},
               {"$ratio", absl::StrFormat("%.2f", subject.limits.at(kRatio))},
               {"$loss", absl::StrFormat("%.2g", subject.limits.contains(kLoss) ? subject.limits.at(kLoss) : 0)}});
  harness.steps = true;
  harness.compare = [passes](const std::string& eager, const std::string& compiled) {
    return Lines(absl::StrSplit(
        absl::StrReplaceAll(kTimedRuns, {{"$passes", passes}, {"$eager", eager}, {"$compiled", compiled}}), '\n'));
  };
}

void CalibrateSlow(const Outcome& baseline, Case& subject) {
  const Times times(baseline.measurements);
  if (times.eager > 0) subject.limits[kRatio] = subject.limits[kRegression] * times.compiled / times.eager;
}

// The repro's limit is halfway, by ratio, between what is due and what was seen, to hold on other machines too.
Lines PublishSlow(const Failure& failure, Case& subject) {
  const Times times(failure.measurements);
  if (times.eager == 0) return {};
  subject.limits[kRatio] = std::sqrt(times.compiled * times.due) / times.eager;
  subject.limits[kLoss] = kKeptLoss * kKeptLoss * times.loss();
  return {};
}

void UseThreads(bool one_thread, Case& subject) {
  subject.unit_gradients = true;
  if (!one_thread) return;
  subject.limits[kOneThread] = 1;
  std::erase_if(subject.settings, [](const Setting& setting) { return setting.name() == "torch.set_num_threads"; });
}

}  // namespace

const Check kSlowCheck = {
    .name = "slow",
    .noun = "slow code",
    .option = "--performance",
    .vague = Check::Vague::kAlways,
    .asserted = true,
    .performance = true,
    .classify = ClassifySlow,
    .signature = [](const Failure& /*failure*/) { return std::string(); },
    .match = MatchSlow,
    .policy = SlowPolicy,
    .emit = EmitTiming,
    .publish = PublishSlow,
    .describe =
        [](const Failure& failure) {
          return Description{Times(failure.measurements).earlier > 0 ? "Performance regression" : "Slower than eager"};
        },
    .calibrate = CalibrateSlow,
    .figures = SlowFigures,
};

Failure SlowFailure(const std::string& what, double eager, double compiled) {
  const Measurements measured = {{"eager_ms", {1e3 * eager}}, {"compiled_ms", {1e3 * compiled}}};
  return {.check = &kSlowCheck,
          .type = "AssertionError",
          .message = TimesText(what, Times(measured)),
          .measurements = measured};
}

void LookForSlowCode(double eager, double compiled, bool one_thread, Case& subject) {
  // Beyond this, eager's time is next to nothing, and a replay's would be mostly that of calling it.
  constexpr double kHighestRatio = 4;
  subject.limits[kRatio] = std::min(std::sqrt(compiled / eager), kHighestRatio);
  subject.limits[kLoss] = kKeptLoss * (compiled - eager);
  UseThreads(one_thread, subject);
}

Failure RegressionFailure(const std::string& function) {
  return {.check = &kSlowCheck,
          .type = "AssertionError",
          .message = absl::StrCat("the graph of ", function, " may be slower than on the other PyTorch"),
          .tentative = true};
}

void LookForRegression(const Thresholds& thresholds, bool one_thread, Case& subject) {
  subject.limits[kRatio] = subject.limits[kRegression] = thresholds.slow_ratio;
  subject.limits[kLoss] = thresholds.slow_ms / 1e3;
  UseThreads(one_thread, subject);
}

bool NeedsBaseline(const Case& subject) { return subject.limits.contains(kRegression); }

}  // namespace matchstick
