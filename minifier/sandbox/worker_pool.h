// The worker processes, here or on other hosts. A job goes to whichever is ready first, so one that waits in a queue or
// has been lost holds nothing up.
#ifndef MATCHSTICK_MINIFIER_SANDBOX_WORKER_POOL_H_
#define MATCHSTICK_MINIFIER_SANDBOX_WORKER_POOL_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "minifier/sandbox/observer.h"
#include "minifier/sandbox/process.h"
#include "minifier/sandbox/stop.h"

namespace matchstick {

struct Worker {
  std::unique_ptr<Process> process;  // Reset by whoever finds it lost.
  Path log;
  size_t host = 0;
  absl::Time started;
  bool ready = false;
  std::string torch;  // The version that it greeted with.
};

class WorkerPool {
 public:
  // The command of a new worker, as it would be run here. If that forks, it is run once, and workers are its forks.
  using Recipe = std::function<absl::StatusOr<Command>()>;

  // Each of `hosts` is the start of a shell command that runs the rest elsewhere. With none, workers run here.
  WorkerPool(Recipe recipe, const std::vector<std::string>& hosts, Observer& observer);

  // Starts workers until there are that many.
  absl::Status Prepare(int workers);
  // Starts only the process that workers will be forks of. The recipe must be one that forks.
  absl::Status StartZygote();
  // Waits for a worker that is ready. Fails once there is none, and no host is left on which one starts.
  absl::StatusOr<std::unique_ptr<Worker>> Take(const Stop& stop);
  void Return(std::unique_ptr<Worker> worker);

 private:
  struct Host {
    std::string command;
    int workers = 0;
    int failed_starts = 0;
  };

  absl::StatusOr<bool> StartOne();
  absl::Status Launch(const Host& host, Worker& worker);
  bool Poll(Worker& worker);
  absl::StatusOr<std::unique_ptr<Worker>> TakeNow();

  const Recipe recipe_;
  Observer& observer_;
  std::mutex mutex_;
  std::vector<Host> hosts_;
  std::vector<std::unique_ptr<Worker>> idle_;
  Worker zygote_;  // After its forks, so that it is ended first.
  int taken_ = 0;
  int waiting_ = 0;
  absl::Status last_failure_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SANDBOX_WORKER_POOL_H_
