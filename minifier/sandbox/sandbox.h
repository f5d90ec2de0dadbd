// Runs scripts in the user's interpreter. A job that crashes, hangs, forks, floods its output or kills its worker costs
// one outcome and nothing more, and one that is killed from outside is run again.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_SANDBOX_H_
#define MATCHSTICK_MINIFIER_SANDBOX_SANDBOX_H_

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "minifier/sandbox/gpus.h"
#include "minifier/sandbox/process.h"
#include "minifier/sandbox/runner.h"
#include "minifier/sandbox/worker_pool.h"
#include "support/machine.h"

namespace matchstick {

struct Interpreter {
  std::string python;
  std::map<std::string, std::string> environment;
  bool uses_inductor = true;       // If not, workers start in half the time.
  std::vector<std::string> hosts;  // As WorkerPool takes them.
  std::vector<Gpu> gpus;           // For workers to take turns on.
  bool inherits = false;           // It keeps ShellSettings, as a script that is no repro may need.
};

// The variables of our environment that would change what the compiler does.
std::vector<std::string> ShellSettings();
// Runs a command in the open, and returns its wait status.
absl::StatusOr<int> RunToEnd(const Command& command, const Stop& stop);

class Sandbox : public Runner {
 public:
  // Everything is written under `scratch`, which is removed at the end.
  Sandbox(Interpreter interpreter, const Path& scratch, Observer& observer);
  ~Sandbox() override;

  // For when it is not yet known whether there will be any job: only torch is imported, and only once.
  absl::Status ImportAhead();
  // Whether its workers are started just as those of `other` would be.
  bool Serves(const Interpreter& other) const;

  absl::Status Prepare(int workers) override;
  // The eager one imports only torch, so that a script which lacks an import still fails.
  absl::Status PrepareFresh() override;
  absl::StatusOr<Outcome> Run(const Job& job, const Stop& stop) override;
  absl::StatusOr<Outcome> RunFresh(const Job& job, const Stop& stop) override;
  Path NewFolder() override;
  std::string torch_version() const override;

 private:
  absl::StatusOr<Command> WorkerCommand(std::optional<Job::Mode> fresh, bool imports_ahead = false);
  absl::StatusOr<Outcome> RunIn(WorkerPool& pool, const Job& job, bool relayed, const Stop& stop);
  absl::StatusOr<Outcome> RunOn(Worker& worker, const Job& job, bool relayed, const Stop& stop);

  const Interpreter interpreter_;
  const Path wanted_;
  const Path scratch_;  // That, or what it links to.
  Observer& observer_;
  std::atomic<int> folders_ = 0;
  std::atomic<int> workers_ = 0;
  mutable std::mutex mutex_;
  std::string torch_version_;
  std::optional<WorkerPool> warm_;  // Until it is ended, before the scratch folder is removed.
  std::map<Job::Mode, WorkerPool> ahead_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_SANDBOX_H_
