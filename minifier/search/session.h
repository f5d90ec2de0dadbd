// What all the trials of one command share.
#ifndef MATCHSTICK_MINIFIER_SEARCH_SESSION_H_
#define MATCHSTICK_MINIFIER_SEARCH_SESSION_H_

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "minifier/sandbox/observer.h"
#include "minifier/sandbox/runner.h"
#include "minifier/search/journal.h"

namespace matchstick {

struct OtherFailure {
  Case subject;
  Failure failure;
};

class Session {
 public:
  Session(Runner& runner, Journal& journal, Observer& observer, int jobs)
      : runner(runner), journal(journal), observer(observer), jobs(jobs) {}

  // Runs a trial, `alone` if it must be, and journals it under `key`.
  absl::StatusOr<Trial> Conduct(const std::string& key, int size, bool alone,
                                absl::FunctionRef<absl::StatusOr<Trial>()> run);

  // A digest that tells one installation of PyTorch from another: a rebuilt one, or the same on another host.
  // `job` gives the limits of the trial that asks.
  absl::StatusOr<std::string> Installation(Job job, const Stop& stop);

  // Keeps the smallest case of each failure that is not the one looked for, by fingerprint.
  void AddOther(const std::string& name, Case subject, const Failure& failure);
  // Not while trials run.
  const std::map<std::string, OtherFailure>& others() const { return others_; }

  double SecondsTo(absl::Time time = absl::Now()) const { return absl::ToDoubleSeconds(time - started); }

  Runner& runner;
  Journal& journal;
  Observer& observer;
  const int jobs;
  const absl::Time started = absl::Now();
  const Path timing_lock = runner.NewFolder();
  Runner* baseline = nullptr;             // On the PyTorch that a regression is measured against.
  std::atomic<double> slowest_eager = 0;  // The seconds of the slowest uncompiled run that passed.

 private:
  std::shared_mutex machine_;
  std::mutex mutex_;
  std::map<std::string, OtherFailure> others_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_SESSION_H_
