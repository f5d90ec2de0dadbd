// Ranks call different collectives, and so wait for each other. A script does not wait: PyTorch compares each
// collective between its ranks first.
#include <algorithm>

#include "absl/strings/match.h"
#include "minifier/checks/check.h"

namespace matchstick {
namespace {

constexpr const char* kRankDivergence = "RankDivergence";

std::optional<Failure> ClassifyRanks(const Outcome& /*eager*/, const Outcome& compiled) {
  const auto measured = compiled.measurements.find("ranks_differ");
  const bool refused = std::ranges::any_of(compiled.exceptions, [](const Exception& exception) {
    return absl::StrContains(exception.message, "Detected mismatch between collectives");
  });
  if (!refused && measured == compiled.measurements.end()) return std::nullopt;
  return Failure{.stage = Stage::kRuntime,
                 .type = kRankDivergence,
                 .message = refused ? "the ranks call different collectives" : measured->second.text};
}

}  // namespace

extern const Check kRanksCheck = {
    .name = "hang",
    .noun = "hang between ranks",
    .vague = Check::Vague::kAlways,
    .only_type = kRankDivergence,
    .classify = ClassifyRanks,
    .describe = [](const Failure& /*failure*/) { return Description{"Ranks call different collectives"}; },
};

}  // namespace matchstick
