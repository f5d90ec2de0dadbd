// A function is compiled again and again, until it runs into the recompile limit.
#include "minifier/checks/check.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr const char* kLimitHit = "FailOnRecompileLimitHit";

std::optional<Failure> ClassifyRecompiles(const Outcome& /*eager*/, const Outcome& compiled) {
  constexpr size_t kWidth = 400;
  if (compiled.exceptions.empty() || compiled.exceptions[0].type != kLimitHit) return std::nullopt;
  Failure failure = FromExceptions(compiled.exceptions);
  if (const auto guard = compiled.measurements.find("failing_guard"); guard != compiled.measurements.end()) {
    failure.message = OneLine("the recompile limit is hit; the guard that fails: " + guard->second.text, kWidth);
  }
  return failure;
}

// Under a limit of one, two calls show what the program took many to show. 0 keeps the usual limit.
void ArmRecompiles(const Limits& /*limits*/, const Failure* failure, Case& subject) {
  if (failure != nullptr) subject.limits["recompiles"] = subject.calls.size() > 1 ? 1 : 0;
}

void EmitRecompileLimit(const Case& subject, Harness& harness) {
  if (!subject.limits.contains("recompiles")) return;
  if (subject.limits.at("recompiles") > 0) harness.setup.emplace_back("torch._dynamo.config.recompile_limit = 1");
  harness.setup.emplace_back("torch._dynamo.config.fail_on_recompile_limit_hit = True");
}

Description DescribeRecompiles(const Failure& /*failure*/) {
  return {"Recompile limit hit", "This is not a bug: the two calls differ in what that guard checks."};
}

}  // namespace

extern const Check kRecompilesCheck = {
    .name = "recompiles",
    .noun = "recompiles",
    .option = "--recompiles",
    .worded = true,
    .once_an_error = kLimitHit,
    .classify = ClassifyRecompiles,
    .arm = ArmRecompiles,
    .emit = EmitRecompileLimit,
    .describe = DescribeRecompiles,
};

}  // namespace matchstick
