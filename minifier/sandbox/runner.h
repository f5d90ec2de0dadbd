// All that the rest of the engine knows about running a script.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_RUNNER_H_
#define MATCHSTICK_MINIFIER_SANDBOX_RUNNER_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/outcome/outcome.h"
#include "minifier/sandbox/stop.h"
#include "support/files.h"

namespace matchstick {

struct Job {
  enum class Mode {
    kEager,     // torch.compile only runs the function.
    kObserve,   // The same, and the script's values are recorded in `home`/data.
    kCompiled,  // The script as it is.
    kCompared,  // The same, and every compiled call is compared with eager.
  };

  std::string script;
  Mode mode = Mode::kCompiled;
  double seconds = 0;
  int64_t memory_bytes = 0;          // Beyond what the interpreter has already.
  Path home;                         // The folder that the script takes for its own.
  int time_limit = 0;                // The script's own, on top of `seconds`. Its stack is sampled before that ends.
  std::vector<std::string> sources;  // Parts of an observed script whose syntax is wanted.
  Aspect aspect = Aspect::kNone;     // What a comparison looks for.
  bool whole_calls = false;          // It compares the user's Python, and not a graph.
  bool confined = false;             // The script can change nothing outside the scratch folder.
  bool imports_from_home = false;
  Reach reach = Reach::kAll;  // It passes as soon as it gets further.
  bool dry = false;           // Generated kernels are neither built nor run.
  bool ours_alone = false;    // It holds no code of the user's, so nothing in it depends on when torch is imported.
  Names settings;             // Those that it makes.
  Switches switches;
  Path timing_lock;  // If set, jobs with the same one keep off this machine while the script's `measure` runs.
  std::function<bool()> unwanted;  // Once this is true, the job is ended, and its status is Aborted.
};

class Runner {
 public:
  virtual ~Runner() = default;

  // Starts workers before they are needed, since each takes seconds to import torch.
  virtual absl::Status Prepare(int workers) = 0;
  // The same for the next compiled and eager fresh jobs, if those are `ours_alone`.
  virtual absl::Status PrepareFresh() = 0;
  // In a fork of a warm worker. Safe to call from several threads. A status is about the runner, never the script.
  virtual absl::StatusOr<Outcome> Run(const Job& job, const Stop& stop) = 0;
  // In a new interpreter with caches of its own, as the script's recipient would run it.
  virtual absl::StatusOr<Outcome> RunFresh(const Job& job, const Stop& stop) = 0;

  // The name of a scratch folder that nothing else uses.
  virtual Path NewFolder() = 0;
  // Known once a job has run.
  virtual std::string torch_version() const = 0;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_RUNNER_H_
