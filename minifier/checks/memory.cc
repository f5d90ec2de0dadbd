// A compiled step holds far more memory than eager's, or leaves some behind in every call, without running out.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "minifier/checks/performance.h"
#include "support/text.h"

namespace matchstick {
extern const Check kMemoryCheck;  // NOLINT(readability-redundant-declaration)

namespace {

// A step fails if compiled needs `kBytesRatio` times eager's bytes and `kExcess` more.
constexpr const char* kBytesRatio = "memory_ratio";
constexpr const char* kExcess = "memory_bytes";
constexpr const char* kLeaks = "leaks";

constexpr double kMebibyte = 1 << 20;

constexpr const char* kPeak = R"(def measure(step):
    """The most MiB that a step holds at once."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        step()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events), default=0) / 2**20)";

constexpr const char* kPeakRuns =
    R"(figures = {"eager_mib": measure(run($eager)), "compiled_mib": measure(run($compiled))}
assert $passes, "compiled peaks at {compiled_mib:.1f} MiB, and eager at {eager_mib:.1f}".format(**figures))";

constexpr const char* kKept = R"(def measure(step):
    """The MiB that each step leaves behind."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        for _ in range(8):
            step()
    return sum(event.nbytes() for event in profile.profiler.kineto_results.events()) / 8 / 2**20)";

constexpr const char* kKeptRuns =
    R"(figures = {"eager_mib": measure(run($eager)), "compiled_mib": measure(run($compiled)), "leaks": 1}
assert $passes, "compiled keeps {compiled_mib:.2f} MiB a step, and eager {eager_mib:.2f}".format(**figures))";

std::string MemoryFigures(const Measurements& measured) {
  if (!measured.contains("eager_mib")) return "";
  const auto bytes = [&](const char* name) { return BytesText(std::llround(NumberIn(measured, name) * kMebibyte)); };
  if (measured.contains(kLeaks))
    return absl::StrCat("each compiled step leaves ", bytes("compiled_mib"), " behind, and eager ", bytes("eager_mib"));
  return absl::StrCat("a compiled step peaks at ", bytes("compiled_mib"), ", and eager at ", bytes("eager_mib"));
}

std::optional<Failure> ClassifyMemory(const Outcome& /*eager*/, const Outcome& compiled) {
  if (!compiled.measurements.contains("eager_mib") || compiled.ending != Outcome::Ending::kRaised) return std::nullopt;
  return Failure{.type = "AssertionError", .message = MemoryFigures(compiled.measurements)};
}

void EmitMemoryUse(const Case& subject, Harness& harness) {
  if (!subject.limits.contains(kBytesRatio) || !subject.limits.contains(kExcess)) return;
  const bool leaks = subject.limits.contains(kLeaks);
  if (!leaks) harness.imports.emplace_back("import itertools");
  const std::string passes = absl::StrFormat(R"(figures["compiled_mib"] < %.2f * figures["eager_mib"] + %.3g)",
                                             subject.limits.at(kBytesRatio), subject.limits.at(kExcess) / kMebibyte);
  harness.function = leaks ? kKept : kPeak;
  harness.steps = true;
  harness.compare = [=](const std::string& eager, const std::string& compiled) {
    return Lines(absl::StrSplit(absl::StrReplaceAll(leaks ? kKeptRuns : kPeakRuns,
                                                    {{"$eager", eager}, {"$compiled", compiled}, {"$passes", passes}}),
                                '\n'));
  };
}

}  // namespace

const Check kMemoryCheck = {
    .name = "memory",
    .noun = "high memory use",
    .option = "--performance",
    .vague = Check::Vague::kAlways,
    .asserted = true,
    .performance = true,
    .classify = ClassifyMemory,
    .signature = [](const Failure& failure) { return absl::StrCat(failure.measured(kLeaks)); },
    .match = [](const Failure& /*reference*/, const Failure& /*found*/) { return Match::kSame; },
    .policy = [](const Case& subject, const Failure* /*failure*/,
                 TrialPolicy& policy) { policy.measures |= subject.limits.contains(kExcess); },
    .emit = EmitMemoryUse,
    .describe =
        [](const Failure& failure) {
          return Description{failure.measured(kLeaks) > 0 ? "Memory leak" : "High memory use"};
        },
    .figures = MemoryFigures,
};

Failure MemoryFailure(double eager, double compiled, bool leaks) {
  Measurements measured = {{"eager_mib", {eager / kMebibyte}}, {"compiled_mib", {compiled / kMebibyte}}};
  if (leaks) measured[kLeaks] = {1};
  return {
      .check = &kMemoryCheck, .type = "AssertionError", .message = MemoryFigures(measured), .measurements = measured};
}

// As for slow code, a smaller case keeps the root of the ratio and a third of the excess.
void LookForMemoryUse(double eager, double compiled, bool leaks, Case& subject) {
  constexpr double kHighestBytesRatio = 4;
  subject.limits[kBytesRatio] =
      eager > 0 ? std::min(std::sqrt(compiled / eager), kHighestBytesRatio) : kHighestBytesRatio;
  subject.limits[kExcess] = (compiled - eager) / 3;
  if (leaks) subject.limits[kLeaks] = 1;
  subject.unit_gradients = true;
}

}  // namespace matchstick
