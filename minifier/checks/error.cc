// An exception that no other check claims.
#include <algorithm>

#include "absl/strings/match.h"
#include "minifier/checks/check.h"
#include "minifier/outcome/message.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

std::optional<Failure> ClassifyError(const Outcome& /*eager*/, const Outcome& compiled) {
  if (compiled.ending != Outcome::Ending::kRaised) return std::nullopt;
  Failure failure = FromExceptions(compiled.exceptions);
  // Every failure of Triton's passes raises these same words. Only what it printed tells one from another.
  const auto diagnostic = compiled.measurements.find("diagnostic");
  if (diagnostic != compiled.measurements.end() && absl::StrContains(failure.message, "PassManager::run failed"))
    failure.op = MaskMessage(diagnostic->second.text);
  // The violated constraints of torch.export all begin alike. The first of the reasons that follow tells them apart.
  static const LazyRE2 kViolation = {R"(Constraints violated .*\n *- (You marked|Not all values|The values of|\w+))"};
  if (!compiled.exceptions.empty()) RE2::PartialMatch(compiled.exceptions[0].message, *kViolation, &failure.op);
  return failure;
}

Lines PublishError(const Failure& failure, Case& /*subject*/) {
  Lines remarks;
  if (const auto kernel = failure.measurements.find("kernel"); kernel != failure.measurements.end())
    remarks.push_back(absl::StrCat("The kernel is ", kernel->second.text, "."));
  if (const auto said = failure.measurements.find("diagnostic");
      said != failure.measurements.end() && !failure.op.empty())
    remarks.push_back("Triton prints: " + said->second.text);
  return remarks;
}

void ArmError(const Limits& /*limits*/, const Failure* failure, Case& subject) {
  if (failure != nullptr && !GpuFault(*failure).empty()) subject.environment[kSynchronousLaunches] = "1";
}

// An error that PyTorch raises before it has run or timed anything is the same in every fork of one process.
void ErrorPolicy(const Case& /*subject*/, const Failure* failure, TrialPolicy& policy) {
  if (failure == nullptr || !failure->compiling || failure->stage == Stage::kBackend) return;
  if (!failure->measurements.contains("kernels_timed")) policy.repeats = 0;
}

Description DescribeError(const Failure& failure) {
  if (failure.stage != Stage::kDynamo) return {};
  if (!IsRefusal(failure.type) && failure.type != "ConstraintViolationError") {
    return {.nature = "This is a bug in the tracer: the same code runs uncompiled."};
  }
  const auto calls_it_a_bug = [](auto& hint) { return absl::StrContains(hint, "likely to be a Dynamo bug"); };
  return {.nature = std::ranges::any_of(failure.hints, calls_it_a_bug)
                        ? "This is a graph break, and PyTorch takes it for a bug of its own."
                        : "This is a limit of the tracer, not a bug: change the code, or let the graph break there."};
}

}  // namespace

const Check kErrorCheck = {
    .name = "error",
    .noun = "error",
    .worded = true,
    .classify = ClassifyError,
    .arm = ArmError,
    .policy = ErrorPolicy,
    .publish = PublishError,
    .describe = DescribeError,
};

}  // namespace matchstick
