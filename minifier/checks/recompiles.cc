// A function is compiled again and again: until it runs into the recompile limit, or often for one guard.
#include <algorithm>
#include <array>

#include "minifier/checks/performance.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {

extern const Check kRecompilesCheck;  // NOLINT(readability-redundant-declaration)

namespace {

constexpr const char* kLimitHit = "FailOnRecompileLimitHit";
constexpr const char* kRecompileLimit = "recompiles";

// What stops a guard from failing, by a pattern in its text. The first that fits is taken.
constexpr auto kCures = std::to_array<std::pair<const char*, const char*>>({
    {"(size|stride) mismatch",
     "Mark that size with torch._dynamo.mark_dynamic, leave out dynamic=False, or pad to a few fixed sizes."},
    {R"(\.size\(\)\[)",
     "The traced code branches on that size, or reads it as a Python number. Keep it symbolic, or pad to a few fixed "
     "sizes."},
    {"(dtype|rank|requires_grad|dispatch key set) mismatch",
     "Give that tensor one dtype, rank and kind before the call."},
    {R"(len\()", "Stack the list into one tensor, or pad it to one length, before the call."},
    {R"(___check_(obj|type)_id|\bid\(|__code__| is )",
     "A new object, class or function comes with each call. Make it once, and pass the same one."},
    {"GLOBAL_STATE", "Make the calls under one grad mode, autocast setting and number of threads."},
    {R"(== ['"])", "Keep that text out of the compiled function, or choose by it before the call."},
    {R"(\.\w+ == -?\d+$)",
     "An integer attribute is compiled as a constant. Keep it in a tensor, such as a buffer, or set "
     "torch._dynamo.config.allow_unspec_int_on_nn_module = True."},
    {R"(== -?[\d.]+|\.item\(\))", "That number is compiled as a constant. Pass it as a tensor."},
    {"", "Keep what it reads the same from call to call, or move that code out of the compiled function."},
});

std::string GuardMessage(const std::string& guard) {
  constexpr size_t kWidth = 400;
  return OneLine("the recompile limit is hit; the guard that fails: " + guard, kWidth);
}

std::optional<Failure> ClassifyRecompiles(const Outcome& /*eager*/, const Outcome& compiled) {
  if (compiled.exceptions.empty() || compiled.exceptions[0].type != kLimitHit) return std::nullopt;
  Failure failure = FromExceptions(compiled.exceptions);
  if (const auto guard = compiled.measurements.find("failing_guard"); guard != compiled.measurements.end())
    failure.message = GuardMessage(guard->second.text);
  return failure;
}

// Where no limit was hit, there is no exception to go by.
Match MatchRecompiles(const Failure& reference, const Failure& found) {
  const auto guard = [](const Failure& failure) {
    const auto text = failure.measurements.find("failing_guard");
    return text == failure.measurements.end() ? "" : MaskGuard(text->second.text);
  };
  if (!reference.type.empty()) return MatchCauses(reference, found);
  return guard(reference) == guard(found) ? Match::kSimilar : Match::kDifferent;
}

// Under a limit of one, two calls show what the program took many to show. 0 keeps the usual limit.
void ArmRecompiles(const Limits& /*limits*/, const Failure* failure, Case& subject) {
  if (failure != nullptr) subject.limits.try_emplace(kRecompileLimit, subject.calls.size() > 1 ? 1 : 0);
}

void EmitRecompileLimit(const Case& subject, Harness& harness) {
  const auto limit = subject.limits.find(kRecompileLimit);
  if (limit == subject.limits.end()) return;
  if (limit->second > 0)
    harness.setup.push_back(absl::StrCat("torch._dynamo.config.recompile_limit = ", limit->second));
  harness.setup.emplace_back("torch._dynamo.config.fail_on_recompile_limit_hit = True");
}

Description DescribeRecompiles(const Failure& failure) {
  const auto cure = std::ranges::find_if(kCures, [&](const auto& row) {
    return RE2::PartialMatch(failure.message.substr(failure.message.find("fails: ") + 1), row.first);
  });
  return {"Recompile limit hit",
          absl::StrCat("This is not a bug: the calls differ in what that guard checks. ", cure->second)};
}

}  // namespace

const Check kRecompilesCheck = {
    .name = "recompiles",
    .noun = "recompiles",
    .option = "--recompiles",
    .worded = true,
    .once_an_error = kLimitHit,
    .classify = ClassifyRecompiles,
    .match = MatchRecompiles,
    .arm = ArmRecompiles,
    .emit = EmitRecompileLimit,
    .describe = DescribeRecompiles,
};

std::string MaskGuard(const std::string& guard) {
  static const LazyRE2 kValues = {R"((==|[<>]=?|\. expected|, type=) ?.*|\d+)"};
  std::string masked = guard;
  RE2::GlobalReplace(&masked, *kValues, "");
  return masked;
}

Failure RecompilesFailure(const std::string& guard) {
  return {.check = &kRecompilesCheck,
          .stage = Stage::kDynamo,
          .message = "the guard that fails: " + guard,
          .compiling = true,
          .measurements = {{"failing_guard", {.text = guard}}}};
}

void LookForRecompiles(Case& subject) {
  subject.limits[kRecompileLimit] = 2;
  std::erase_if(subject.settings, [](const Setting& setting) {
    return setting.name().ends_with("recompile_limit") || setting.name().ends_with("cache_size_limit");
  });
}

}  // namespace matchstick
