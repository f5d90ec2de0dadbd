// What --performance measured, for a terminal and for report.md.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMostProfileRows = 5;
constexpr int kMostRowsOfAFunction = 2;
constexpr size_t kProfileWidth = 300;
constexpr int64_t kNotableBytes = 1 << 20;

std::string GraphLine(const GraphCost& graph, const Thresholds& thresholds) {
  const std::string name = FunctionText(graph.line);
  if (!graph.skipped.empty()) return absl::StrCat(name, " was not measured, because ", graph.skipped, ".");
  const Timing timing = TimingOf(graph, thresholds);
  if (timing.pace == Pace::kUnsure) {
    return absl::StrFormat(
        "%s: the machine is too noisy to tell. Compiled code takes %.2f to %.2f times eager's time, and %g counts as "
        "slow. Try again when it is idle.",
        name, timing.low, timing.high, thresholds.slow_ratio);
  }
  return absl::StrFormat("%s, %s%s: %s against eager's %s, a speed-up of %.2f (%.2f to %.2f).%s", name,
                         Count(graph.calls, "call"), graph.backward ? " with backward" : "",
                         SecondsText(timing.compiled), SecondsText(timing.eager), 1 / timing.ratio, 1 / timing.high,
                         1 / timing.low,
                         std::max(graph.compiled_peak, graph.eager_peak) < kNotableBytes
                             ? ""
                             : absl::StrCat(" It peaks at ", BytesText(graph.compiled_peak), " against ",
                                            BytesText(graph.eager_peak), "."));
}

}  // namespace

std::string CostText(const RankedCost& finding) {
  return finding.bytes > 0 ? BytesText(finding.bytes) : SecondsText(finding.seconds);
}

std::string ProfileText(const Profile& profile, const Path& folder) {
  std::string text;
  const auto add = [&](const std::string& line) { absl::StrAppend(&text, "\n  ", PrintableLine(line, kProfileWidth)); };
  for (int rank = 0; const RankedCost& finding : profile.findings) {
    add(absl::StrCat(++rank, ". ", CostText(finding), ", ", finding.text));
    if (!finding.folder.empty() && !folder.empty())
      absl::StrAppend(&text, "\n     to minify it: python ", ShellWord(RunFolder{folder / finding.folder}.launcher()));
  }
  double compiling = 0;
  for (const CompileCost& compile : profile.compiles) compiling += compile.seconds;
  const auto recompiles =
      std::ranges::count_if(profile.compiles, [](const CompileCost& compile) { return !compile.guard.empty(); });
  add(absl::StrCat("Compiling took ", SecondsText(compiling), " of the ", SecondsText(profile.seconds),
                   " that were watched, with ", Count(recompiles, "recompile"), "."));

  // What is in doubt comes first, and then what takes most time.
  std::vector<GraphCost> graphs = profile.graphs;
  std::ranges::stable_sort(graphs, std::greater(), [&](const GraphCost& graph) {
    const Timing timing = TimingOf(graph, profile.thresholds);
    return std::pair(timing.pace == Pace::kUnsure, static_cast<double>(graph.calls) * timing.compiled);
  });
  std::map<std::string, int> of_function;
  size_t shown = 0;
  for (const GraphCost& graph : graphs) {
    if (shown == kMostProfileRows || ++of_function[FunctionText(graph.line)] > kMostRowsOfAFunction) continue;
    add(GraphLine(graph, profile.thresholds));
    ++shown;
  }
  if (shown < graphs.size())
    add(absl::StrCat("And ", Count(static_cast<int64_t>(graphs.size() - shown), "more graph"), "."));
  if (std::ranges::any_of(graphs, &GraphCost::one_thread))
    add("The machine was busy, so one thread's CPU time was counted. A loss of parallelism would not show in that.");
  for (size_t i = 0; i < std::min(profile.breaks.size(), kMostProfileRows); ++i) {
    const BreakCost& one = profile.breaks[i];
    add(absl::StrCat("A graph break in ", FunctionText(one.line),
                     one.seconds > 0 ? " left " + SecondsText(one.seconds) + " uncompiled: "
                                     : " has no graph after it, and is not timed: ",
                     one.reason));
  }
  return text;
}

}  // namespace matchstick
