// The host's or a GPU's memory runs out.
#include <algorithm>
#include <csignal>

#include "absl/strings/match.h"
#include "minifier/case/devices.h"
#include "minifier/checks/check.h"
#include "minifier/outcome/message.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

bool IsOutOfMemory(const Exception& exception) {
  static const LazyRE2 kMessage = {
      R"(can't allocate memory|not enough memory|Cannot allocate memory|std::bad_alloc|out of memory)"};
  // A kernel that needs too much shared memory raises an OutOfMemoryError too.
  if (absl::StrContains(exception.message, "out of resource")) return false;
  return exception.type == "MemoryError" || exception.type == "OutOfMemoryError" ||
         RE2::PartialMatch(Headline(exception.message), *kMessage);
}

std::optional<Failure> ClassifyOom(const Outcome& eager, const Outcome& compiled) {
  // Nothing of ours sends SIGKILL without saying so; the kernel's OOM killer does.
  const bool killed = compiled.ending == Outcome::Ending::kSignal && compiled.code == SIGKILL;
  const bool raised =
      compiled.ending == Outcome::Ending::kRaised && std::ranges::any_of(compiled.exceptions, IsOutOfMemory);
  if (!killed && !raised) return std::nullopt;
  Failure failure = killed ? FromSignal(compiled) : FromExceptions(compiled.exceptions);
  if (eager.peak_bytes > 0) failure.measurements["eager_peak_bytes"] = {static_cast<double>(eager.peak_bytes)};
  return failure;
}

void ArmOom(const Limits& limits, const Failure* failure, Case& subject) {
  constexpr int64_t kGibibyte = int64_t{1} << 30;
  if (limits.bytes > 0) subject.memory_limit = limits.bytes;
  if (failure == nullptr) return;
  subject.limits_gpu = absl::StrContains(failure->message, "CUDA");
  // The rest of the program held the rest of the device, and the replay is to have no more than the call had.
  const auto room = failure->measurements.find("gpu_room_bytes");
  if (subject.limits_gpu && subject.memory_limit == 0 && room != failure->measurements.end())
    subject.memory_limit = std::max<int64_t>(static_cast<int64_t>(room->second.number) + BytesOnGpus(subject), 1 << 22);
  if (subject.memory_limit > 0 || limits.free_bytes == 0 || failure->type == "OutOfMemoryError") return;
  // The program ran into the machine's own limit. Half of that shows the same, and leaves the machine standing. An
  // interpreter with torch needs most of a gibibyte for itself.
  subject.memory_limit = std::max<int64_t>(limits.free_bytes / 2 / kGibibyte, 1) * kGibibyte;
}

void OomPolicy(const Case& subject, const Failure* failure, TrialPolicy& policy) {
  constexpr int64_t kSlowToFill = int64_t{4} << 30;
  const bool fills_host = failure != nullptr && !failure->compiling && !subject.limits_gpu;
  policy.coarse |= fills_host && subject.memory_limit > kSlowToFill;
  // The limit counts memory that is never touched, and touching it is what takes the time.
  policy.dry = fills_host && subject.memory_limit > 0 && !subject.source_level;
  policy.bytes = subject.memory_limit + subject.memory_limit / 4;
  policy.alone |= subject.limits_gpu && subject.memory_limit == 0;  // It fills the whole device.
}

void EmitMemoryLimit(const Case& subject, Harness& harness) {
  if (subject.memory_limit == 0) return;
  const std::string bytes = absl::StrCat(subject.memory_limit >> 20, " * 2**20");
  if (!subject.limits_gpu) {
    harness.setup.push_back(absl::StrCat("resource.setrlimit(resource.RLIMIT_DATA, (", bytes,
                                         ", resource.getrlimit(resource.RLIMIT_DATA)[1]))"));
    return;
  }
  for (const int gpu : GpusOf(subject)) {
    harness.setup.push_back(absl::StrCat("torch.cuda.set_per_process_memory_fraction(min(1.0, ", bytes,
                                         " / torch.cuda.get_device_properties(", gpu, ").total_memory), ", gpu, ")"));
  }
}

Lines PublishOom(const Failure& failure, Case& subject) {
  const auto eager = failure.measurements.find("eager_peak_bytes");
  if (subject.limits_gpu || eager == failure.measurements.end()) return {};
  return {absl::StrCat("Eager peaks at ", BytesText(static_cast<int64_t>(eager->second.number)),
                       "; compiled had reached ", BytesText(failure.peak_bytes), " when it ran out.")};
}

std::string ExcuseOom(const Case& subject) {
  return absl::StrCat("eager runs out of memory too",
                      subject.memory_limit > 0 ? " under " + BytesText(subject.memory_limit) : "",
                      ", so this is not the compiler's fault. Raise --memory-limit, or shrink the program.");
}

}  // namespace

extern const Check kOomCheck = {
    .name = "oom",
    .noun = "out of memory",
    .vague = Check::Vague::kAlways,
    .classify = ClassifyOom,
    .signature = [](const Failure& failure) { return absl::StrCat(failure.compiling); },
    .match =
        [](const Failure& reference, const Failure& found) {
          return reference.compiling == found.compiling ? Match::kSame : Match::kSimilar;
        },
    .arm = ArmOom,
    .policy = OomPolicy,
    .emit = EmitMemoryLimit,
    .publish = PublishOom,
    .describe = [](const Failure& /*failure*/) { return Description{"Out of memory"}; },
    .excuse = ExcuseOom,
};

}  // namespace matchstick
