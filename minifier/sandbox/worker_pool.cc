#include "minifier/sandbox/worker_pool.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

constexpr int kMostFailedStarts = 3;
// Only for a worker here. One elsewhere may be waiting in a queue.
constexpr absl::Duration kStartLimit = absl::Minutes(15);

}  // namespace

WorkerPool::WorkerPool(Recipe recipe, const std::vector<std::string>& hosts, Observer& observer)
    : recipe_(std::move(recipe)), observer_(observer) {
  for (const std::string& command : hosts) hosts_.push_back({command});
  if (hosts_.empty()) hosts_.emplace_back();
}

absl::Status WorkerPool::Launch(const Host& host, Worker& worker) {
  if (zygote_.process == nullptr || zygote_.process->Wait(absl::ZeroDuration())) {
    ASSIGN_OR_RETURN(const Command command, recipe_());
    Worker& started = command.forks ? zygote_ : worker;
    started.log = command.log;
    ASSIGN_OR_RETURN(started.process,
                     host.command.empty() ? Process::Start(command) : Process::StartThrough(host.command, command));
    if (!command.forks) return absl::OkStatus();
  }
  worker.log = zygote_.log;
  ASSIGN_OR_RETURN(worker.process, zygote_.process->Fork());
  return absl::OkStatus();
}

absl::Status WorkerPool::StartZygote() {
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const Command command, recipe_());
  zygote_.log = command.log;
  ASSIGN_OR_RETURN(zygote_.process, Process::Start(command));
  return absl::OkStatus();
}

// Returns false if every host has been given up.
absl::StatusOr<bool> WorkerPool::StartOne() {
  const auto rank = [](const Host& host) { return std::pair(host.failed_starts >= kMostFailedStarts, host.workers); };
  const auto host = std::ranges::min_element(hosts_, {}, rank);
  if (host->failed_starts >= kMostFailedStarts) return false;
  auto worker =
      std::make_unique<Worker>(Worker{.host = static_cast<size_t>(host - hosts_.begin()), .started = absl::Now()});
  RETURN_IF_ERROR(Launch(*host, *worker));
  ++host->workers;
  idle_.push_back(std::move(worker));
  return true;
}

absl::Status WorkerPool::Prepare(int workers) {
  const std::lock_guard lock(mutex_);
  for (bool started = true; started && std::ssize(idle_) + taken_ < workers;) {
    ASSIGN_OR_RETURN(started, StartOne());
  }
  return absl::OkStatus();
}

// Notes the worker's greeting, if that has come. Returns whether the worker is still of use.
bool WorkerPool::Poll(Worker& worker) {
  if (worker.ready) return !worker.process->Wait(absl::ZeroDuration());
  Host& host = hosts_[worker.host];
  absl::StatusOr<std::string> line;
  // A login shell may print something of its own first.
  while (!worker.ready && (line = worker.process->ReadLine(absl::ZeroDuration())).ok()) {
    worker.ready = ReadJson(*line, [&](const nlohmann::json& json) { worker.torch = json.value("torch", ""); }).ok();
  }
  if (worker.ready) host.failed_starts = 0;
  const bool overdue = host.command.empty() && absl::Now() - worker.started > kStartLimit;
  if (worker.ready || (absl::IsDeadlineExceeded(line.status()) && !overdue)) return true;

  // A zygote's death is one failure, however many workers were waiting for it.
  const bool forked = !zygote_.log.empty();
  if (forked && (zygote_.process == nullptr || zygote_.log != worker.log)) return false;
  (forked ? zygote_ : worker).process->Wait(absl::Seconds(1));  // For its last words.
  zygote_.process.reset();
  last_failure_ = absl::UnavailableError(
      host.command.empty()
          ? absl::StrCat("cannot start a worker in ", worker.process->program(), ": ", LastLine(worker.log),
                         ". Run Matchstick from the environment that has your PyTorch.")
          : absl::StrCat("cannot start a worker through `", host.command, "`: ", LastLine(worker.log),
                         ". It must run a command on a host that sees this folder and this environment, at the same "
                         "paths."));
  host.failed_starts += overdue ? kMostFailedStarts : 1;
  const bool others = std::ranges::any_of(hosts_, [&](const Host& other) {
    return other.command != host.command && other.failed_starts < kMostFailedStarts;
  });
  if (host.failed_starts == kMostFailedStarts && others) {
    observer_.Say(absl::StrCat(last_failure_.message(), " Going on without it."));
  }
  return false;
}

// Null if the caller must wait.
absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::TakeNow() {
  std::erase_if(idle_, [&](const std::unique_ptr<Worker>& worker) {
    const bool lost = !Poll(*worker);
    hosts_[worker->host].workers -= static_cast<int>(lost);
    return lost;
  });
  const auto ready = std::find_if(idle_.rbegin(), idle_.rend(), [](const auto& worker) { return worker->ready; });
  if (ready != idle_.rend()) {
    std::unique_ptr<Worker> worker = std::move(*ready);
    idle_.erase(std::next(ready).base());
    ++taken_;
    return worker;
  }
  if (std::ssize(idle_) < waiting_) RETURN_IF_ERROR(StartOne().status());
  if (idle_.empty() && taken_ == 0) return last_failure_;
  return nullptr;
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::Take(const Stop& stop) {
  std::unique_lock lock(mutex_);
  ++waiting_;
  for (;;) {
    const absl::Status stopped = stop.Check();
    absl::StatusOr<std::unique_ptr<Worker>> worker = stopped.ok() ? TakeNow() : stopped;
    if (!worker.ok() || *worker != nullptr) {
      --waiting_;
      return worker;
    }
    lock.unlock();
    absl::SleepFor(absl::Milliseconds(10));
    lock.lock();
  }
}

void WorkerPool::Return(std::unique_ptr<Worker> worker) {
  const std::lock_guard lock(mutex_);
  --taken_;
  if (worker->process == nullptr) {
    --hosts_[worker->host].workers;
  } else {
    idle_.push_back(std::move(worker));
  }
}

}  // namespace matchstick
