#include "compiler/driver/ranking.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <fstream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/cpu/toolchain.h"
#include "compiler/codegen/store.h"
#include "compiler/errors.h"
#include "support/document.h"
#include "support/machine.h"

namespace matchstick::compiler {
namespace {

// In the order of Multiplier.
constexpr std::array<std::string_view, 3> kMultiplierNames = {"matchstick", "blas", "onednn"};
// A library must win by more than the noise of a short measurement, and than what it loses by having no epilogue.
constexpr std::array kHandicaps = {1.0, 1.15, 1.2};
constexpr int kTimedRounds = 7;
// One that is this many times slower than another, twice over, is not timed again.
constexpr double kHopeless = 4;
// To be raised when the routines' speed changes.
constexpr int kRankingFormat = 2;

std::string ProcessorName() {
  std::ifstream file("/proc/cpuinfo");
  std::string name;
  for (std::string line; std::getline(file, line) && !line.empty();) {
    if (line.starts_with("model") || line.starts_with("flags") || line.starts_with("CPU part")) name += line;
  }
  return name;
}

// As digits, for the cache.
std::string MeasuredRanking(const Multipliers& multipliers, DType dtype, bool skinny) {
  std::string order;
  std::array<std::function<void()>, kMultiplierNames.size()> samples;
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto multiplier = static_cast<Multiplier>(i);
    // For the narrow floats, LibTorch's own product goes to oneDNN wherever that has a kernel.
    if (multiplier == Multiplier::kOneDnn && (skinny || dtype != DType::kFloat32)) continue;
    samples[i] = multipliers.sample(multiplier, dtype, skinny ? 1 : 192, skinny ? 1536 : 768);
    if (samples[i]) order += static_cast<char>('0' + i);
  }
  std::array<double, kMultiplierNames.size()> seconds{};
  seconds.fill(HUGE_VAL);
  for (int round = 0; round < kTimedRounds; ++round) {
    for (size_t i = 0; i < samples.size(); ++i) {
      if (!samples[i] || (round >= 2 && seconds[i] > kHopeless * std::ranges::min(seconds))) continue;
      const auto started = std::chrono::steady_clock::now();
      samples[i]();
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
      seconds[i] = std::min(seconds[i], taken.count() * kHandicaps[i]);
    }
  }
  std::ranges::stable_sort(order, {}, [&](char digit) { return seconds[digit - '0']; });
  return order;
}

}  // namespace

std::vector<Multiplier> RankMultipliers(const Multipliers& multipliers, DType dtype, bool skinny) {
  if (const std::string chosen = GetEnv("MATCHSTICK_PRODUCTS"); !chosen.empty()) {
    const auto found = std::ranges::find(kMultiplierNames, chosen);
    if (found == kMultiplierNames.end())
      throw SetupError(absl::StrCat("Matchstick does not know MATCHSTICK_PRODUCTS=", chosen,
                                    ". Set it to matchstick, blas or onednn, or unset it."));
    return {static_cast<Multiplier>(found - kMultiplierNames.begin()), Multiplier::kBlas};
  }
  static const auto& processor = *new std::string(ProcessorName());
  static auto& known = *new std::map<std::string, std::string>();
  static std::mutex mutex;
  const std::string key = absl::StrCat(kRankingFormat, processor, ChooseIsa().bytes, multipliers.circumstances(),
                                       Name(dtype), skinny ? "skinny" : "");
  std::unique_lock lock(mutex);
  if (!known.contains(key)) {
    lock.unlock();
    const Path path = KernelFolder() / absl::StrCat("products-", Digest(key).substr(0, 12), ".txt");
    std::optional<std::string> order = ReadEntry(path);
    if (!order) WriteEntry(order.emplace(MeasuredRanking(multipliers, dtype, skinny)), {path});
    lock.lock();
    known.try_emplace(key, order.value_or(""));
  }
  std::vector<Multiplier> ranking;
  for (const char digit : known.at(key)) ranking.push_back(static_cast<Multiplier>(digit - '0'));
  return ranking;
}

}  // namespace matchstick::compiler
