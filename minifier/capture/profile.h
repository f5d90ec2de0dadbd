// What --performance measured of a program: its compiles, its graphs beside eager, and its graph breaks.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_PROFILE_H_
#define MATCHSTICK_MINIFIER_CAPTURE_PROFILE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph_json.h"
#include "minifier/checks/timing.h"

namespace matchstick {

// One trace of a function with the compile of its graph, or the later compile of that graph's backward.
struct CompileCost {
  bool operator==(const CompileCost&) const = default;
  // What it takes with cold caches, in a process that has compiled before.
  double cold() const { return seconds + saved - startup; }

  int function = 0;
  int graph = 0;  // 0 if the trace made none.
  bool backward = false;
  SourceLine line;   // The function's first.
  double start = 0;  // Seconds since the watch began.
  double seconds = 0;
  double saved = 0;                      // By the caches.
  double startup = 0;                    // Probing the C++ compiler, and precompiling headers.
  std::map<std::string, double> phases;  // By PyTorch's own names.
  std::string guard;                     // For a recompile: the one that failed, its line, and what it met.
  SourceLine guard_line;
  std::string value;
  bool at_limit = false;  // The recompile limit is reached, so the function runs uncompiled from now on.
};

// A kernel, with the nodes of Dynamo's graph that it was made of.
struct RegionCost {
  bool operator==(const RegionCost&) const = default;

  std::string kernel;
  NodeSet nodes;
  bool backward = false;  // Its times then include eager's forward.
  double eager = 0;       // Seconds.
  double compiled = 0;
};

// The largest buffer that compiled code held.
struct LargestBuffer {
  bool operator==(const LargestBuffer&) const = default;

  std::string name;  // With its dtype and sizes.
  int64_t bytes = 0;
  bool saved = false;  // For the backward.
  NodeSet nodes;
};

// A graph's call, with its backward if the program made one, repeated beside eager.
struct GraphCost {
  bool operator==(const GraphCost&) const = default;

  int graph = 0;
  int call = 0;
  int64_t calls = 0;    // In the whole run.
  SourceLine line;      // The first of its function.
  std::string skipped;  // Why it was not measured.
  bool backward = false;
  bool one_thread = false;  // The machine was busy, so one thread's CPU time was counted.
  std::vector<double> eager;
  std::vector<double> compiled;
  std::vector<RegionCost> regions;
  int64_t eager_peak = 0;  // Bytes, beyond its inputs.
  int64_t compiled_peak = 0;
  int64_t eager_kept = 0;  // What each step leaves behind.
  int64_t compiled_kept = 0;
  LargestBuffer buffer;
};

struct BreakCost {
  bool operator==(const BreakCost&) const = default;

  SourceLine line;
  std::string reason;
  double seconds = 0;  // In the whole run, from the end of the graph before it to the start of the one after.
};

struct RankedCost {
  bool operator==(const RankedCost&) const = default;

  std::string text;
  double seconds = 0;  // What it cost the run.
  int64_t bytes = 0;
  double share = 0;    // Of the run's time, or of the step's memory.
  std::string folder;  // Of its launcher, within the run's folder. The first finding has the run's own.
};

struct Profile {
  bool operator==(const Profile&) const = default;

  double seconds = 0;  // That were watched.
  std::vector<CompileCost> compiles;
  std::vector<GraphCost> graphs;
  std::vector<BreakCost> breaks;     // The dearest first.
  std::vector<RankedCost> findings;  // The worst first.
  Thresholds thresholds;
};

MATCHSTICK_DECLARE_JSON(CompileCost);
MATCHSTICK_DECLARE_JSON(GraphCost);
MATCHSTICK_DECLARE_JSON(BreakCost);
MATCHSTICK_DECLARE_JSON(Profile);

Timing TimingOf(const GraphCost& graph, const Thresholds& thresholds);
// Whether a graph could not be measured, or its timings cannot tell.
bool LeavesDoubt(const Profile& profile);
// "forward (train.py:12)".
std::string FunctionText(const SourceLine& line);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_PROFILE_H_
