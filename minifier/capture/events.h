// What a watched process recorded, read back. docs/formats.md describes the file.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_EVENTS_H_
#define MATCHSTICK_MINIFIER_CAPTURE_EVENTS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/capture/coverage.h"
#include "minifier/capture/run_folder.h"
#include "minifier/capture/state.h"

namespace matchstick {

struct GraphEvent {
  Case subject;                                // Without calls.
  int frame = 0;                               // Recompiles of one function share it.
  std::map<std::string, std::string> scalars;  // The numbers that this compile took as constants, by origin.
  int lowers = 0;                              // For an ATen graph, the Dynamo graph that it came from.
  bool backward = false;                       // Whether that ATen graph is the backward one.
  int parent = 0;                              // For a piece that a backend hands to Inductor, that backend's graph.
  std::string guard;                           // For a recompile, the guard that failed.
  std::string unsupported;                     // Why the graph could not be recorded, if so.
};

struct CallEvent {
  int graph = 0;
  Call call;
  std::map<std::string, Storage> storages;
  std::vector<Definition> definitions;  // Those that its values need, beyond its graph's.
};

struct InFlight {
  int call = 0;   // The recorded one that stands for its latest.
  int count = 0;  // Of all its calls.
};

struct FailureEvent {
  int call = 0;   // 0 if the failure belongs to no graph.
  int outer = 0;  // If that call is a piece's, the call of the graph that the piece was cut from.
  Outcome outcome;
  NodeSet traced;          // If it happened while the backward was being traced: the outputs that would get gradients.
  NodeSet differentiated;  // If it happened in backward.
  bool complex_loss = false;
  Call backward;                    // Only what it says of its backward.
  std::vector<Setting> settings;    // Those that a replay needs, beyond the program's own.
  bool minor = false;               // The program went on, in case something worse should come.
  int cache_hits = 0;               // How many of the process's compiles the caches had served.
  std::vector<Case> sources;        // The Python functions that led to it, innermost first.
  std::optional<Case> torch_calls;  // Its torch-level calls in an eager run.
  std::optional<Outcome> eager;     // How the same call ends uncompiled, where that was tried.
  int gpu = 0;                      // The current one.
  std::vector<InFlight> in_flight;  // The graphs that were last called on a GPU, the latest first.
  double time = 0;
};

// Which of a job's processes it is.
struct RankEvent {
  int rank = 0;
  int size = 0;     // 0 if it is on its own.
  std::string job;  // The same on all ranks, and in no other run.
};

struct Events {
  std::string after;  // REPRO_AFTER.
  int level = 2;      // REPRO_LEVEL.
  int64_t memory_limit = 0;
  std::string torch;
  std::map<std::string, std::string> environment;

  RankEvent rank;

  std::map<int, GraphEvent> graphs;
  std::map<int, CallEvent> calls;
  std::map<int, FailureEvent> backwards;  // By graph: which outputs its latest backward differentiates.
  std::vector<FailureEvent> failures;
  // Set if an exception ended the program: the failure that it was, or else -1.
  std::optional<int> fatal;
  std::optional<FailureEvent> outside;  // That exception, if it was raised outside compiled code that used a GPU.
  Coverage coverage;
  std::optional<Profile> profile;          // Under --performance.
  std::map<int, FailureEvent> recompiled;  // By function: its latest calls, if it has been compiled often.
  ProcessState state;
};

// A last line that was cut short, as by SIGKILL, is ignored.
absl::StatusOr<Events> ReadEvents(const RunFolder& folder);
ProcessState ReadState(const RunFolder& folder);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_EVENTS_H_
