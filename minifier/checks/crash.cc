// The process dies of a signal, or is made to exit.
#include "minifier/checks/check.h"

namespace matchstick {
namespace {

std::optional<Failure> ClassifyCrash(const Outcome& /*eager*/, const Outcome& compiled) {
  if (compiled.ending == Outcome::Ending::kSignal) return FromSignal(compiled);
  if (compiled.ending != Outcome::Ending::kExited || compiled.code == 0) return std::nullopt;
  return Failure{.type = "exit", .message = absl::StrCat("status ", compiled.code)};
}

}  // namespace

extern const Check kCrashCheck = {
    .name = "crash",
    .noun = "crash",
    .vague = Check::Vague::kAtRunTime,
    .rare = true,
    .worse_than_raising = true,
    .classify = ClassifyCrash,
    .describe = [](const Failure& failure) { return Description{"Crash with " + failure.type}; },
};

}  // namespace matchstick
