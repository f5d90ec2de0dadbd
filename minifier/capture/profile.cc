#include "minifier/capture/profile.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace matchstick {
MATCHSTICK_DEFINE_JSON(Thresholds, slow_ratio, slow_ms, slow_compile, recompile_count, memory_ratio, memory_mib)
MATCHSTICK_DEFINE_JSON(CompileCost, function, graph, backward, line, start, seconds, saved, startup, phases, guard,
                       guard_line, value, at_limit)
MATCHSTICK_DEFINE_JSON(RegionCost, kernel, nodes, backward, eager, compiled)
MATCHSTICK_DEFINE_JSON(LargestBuffer, name, bytes, saved, nodes)
MATCHSTICK_DEFINE_JSON(GraphCost, graph, call, calls, line, skipped, backward, one_thread, eager, compiled, regions,
                       eager_peak, compiled_peak, eager_kept, compiled_kept, buffer)
MATCHSTICK_DEFINE_JSON(BreakCost, line, reason, seconds)
MATCHSTICK_DEFINE_JSON(RankedCost, text, seconds, bytes, share, folder)
MATCHSTICK_DEFINE_JSON(Profile, seconds, compiles, graphs, breaks, findings, thresholds)

Timing TimingOf(const GraphCost& graph, const Thresholds& thresholds) {
  return JudgePairs(graph.eager, graph.compiled, WithBackward(thresholds, graph.backward));
}

bool LeavesDoubt(const Profile& profile) {
  return std::ranges::any_of(profile.graphs, [&](const GraphCost& graph) {
    return TimingOf(graph, profile.thresholds).pace == Pace::kUnsure;
  });
}

std::string FunctionText(const SourceLine& line) { return absl::StrCat(line.function, " (", line.Place(), ")"); }

}  // namespace matchstick
