// Runs scripts in the user's interpreter. A job that crashes, hangs, forks, floods its output or kills its worker costs
// one outcome and nothing more, and one that is killed from outside is run again.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_SANDBOX_H_
#define MATCHSTICK_MINIFIER_SANDBOX_SANDBOX_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/outcome/outcome.h"
#include "minifier/sandbox/gpus.h"
#include "minifier/sandbox/process.h"
#include "minifier/sandbox/stop.h"
#include "minifier/sandbox/worker_pool.h"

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
  int sample_seconds = 0;            // The script stops itself after this long; its stack is sampled before that.
  std::vector<std::string> sources;  // Parts of an observed script whose syntax is wanted.
  bool imports_from_home = false;
  bool stop_at_build = false;  // It passes as soon as Inductor has generated code, which is not built.
  bool ours_alone = false;     // It holds no code of the user's, so nothing in it depends on when torch is imported.
  Switches switches;
  std::function<bool()> unwanted;  // Once this is true, the job is ended, and its status is Aborted.
};

struct Interpreter {
  std::string python;
  std::map<std::string, std::string> environment;
  bool uses_inductor = true;       // If not, workers start in half the time.
  std::vector<std::string> hosts;  // As WorkerPool takes them.
  std::vector<Gpu> gpus;           // For workers to take turns on.
};

class Sandbox {
 public:
  // Everything is written under `scratch`, which is removed at the end.
  Sandbox(Interpreter interpreter, const Path& scratch);
  ~Sandbox();

  // Starts workers before they are needed, since each takes seconds to import torch.
  absl::Status Prepare(int workers);
  // Starts two new interpreters on their imports, for the next compiled and eager fresh jobs, if those are
  // `ours_alone`. The eager one imports only torch, so that a script which lacks an import still fails.
  absl::Status PrepareFresh();
  // In a fork of a warm worker. Safe to call from several threads; each gets a worker of its own. A status is about
  // the sandbox, never about the script.
  absl::StatusOr<Outcome> Run(const Job& job, const Stop& stop);
  // In a new interpreter with caches of its own, as the script's recipient would run it.
  absl::StatusOr<Outcome> RunFresh(const Job& job, const Stop& stop);

  Path NewFolder();
  // Known once a job has run.
  std::string torch_version() const;

 private:
  absl::StatusOr<Command> WorkerCommand(std::optional<Job::Mode> fresh, bool imports_ahead = false);
  absl::StatusOr<Outcome> RunIn(WorkerPool& pool, const Job& job, bool relayed, const Stop& stop);
  absl::StatusOr<Outcome> RunOn(Worker& worker, const Job& job, bool relayed, const Stop& stop);

  const Interpreter interpreter_;
  const Path scratch_;
  std::atomic<int> folders_ = 0;
  std::atomic<int> workers_ = 0;
  mutable std::mutex mutex_;
  std::string torch_version_;
  WorkerPool warm_;
  std::map<Job::Mode, WorkerPool> ahead_;
};

// The memory that this process could still take, by the machine's and its control group's account.
int64_t AvailableMemory();
int AvailableCores();

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_SANDBOX_H_
