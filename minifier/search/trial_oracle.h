// The real oracle: runs a candidate's script uncompiled and then compiled, and journals the verdict.
#ifndef MATCHSTICK_MINIFIER_SEARCH_TRIAL_ORACLE_H_
#define MATCHSTICK_MINIFIER_SEARCH_TRIAL_ORACLE_H_

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "minifier/sandbox/sandbox.h"
#include "minifier/search/journal.h"
#include "minifier/search/oracle.h"
#include "minifier/search/user_test.h"

namespace matchstick {

class TrialOracle : public Oracle {
 public:
  using Runner = std::function<absl::StatusOr<Outcome>(const Job&)>;

  struct Rules {
    // Without one, any failure is the same. A wrong result is looked for only in cases that have an aspect.
    std::optional<Failure> reference;
    bool strict = false;  // SameFailure, not Resembles.
    // Tries a hang for only part of its time limit, and an OOM with more memory than its limit, so that trials are
    // cheap and the result is not on the edge.
    bool margins = true;
    double seconds = 0;
    int64_t memory_bytes = 0;
    Path home;
    // For a failure that comes before any code is built: a candidate that gets as far as that has passed.
    bool stop_at_build = false;
    std::string check_text;  // A failure that does not mention this is none.
    UserTest test;           // If set, it takes the place of the compiled run and of the reference.
  };

  struct OtherFailure {
    Case subject;
    Failure failure;
  };

  TrialOracle(Runner run, Journal& journal, Rules rules)
      : run_(std::move(run)), journal_(journal), rules_(std::move(rules)) {}

  absl::StatusOr<Trial> Try(const Case& candidate) override { return Judge(candidate, /*remember=*/true); }
  absl::StatusOr<Trial> Retry(const Case& candidate) override { return Judge(candidate, /*remember=*/false); }
  absl::StatusOr<Trial> Speculate(const Case& candidate, const std::function<bool()>& unwanted) override {
    return Judge(candidate, /*remember=*/true, unwanted);
  }
  absl::Status Observe(Case& subject) override;

  // Not to be changed while trials run.
  Rules& rules() { return rules_; }
  // The smallest case seen of each failure that is not the reference, by fingerprint.
  const std::map<std::string, OtherFailure>& others() const { return others_; }

 private:
  absl::StatusOr<Trial> Judge(const Case& candidate, bool remember, const std::function<bool()>& unwanted = {});
  absl::StatusOr<Trial> Run(const Case& probe, const std::string& script, const std::function<bool()>& unwanted);
  Job JobFor(const Case& probe, std::string script, Job::Mode mode) const;
  bool StopsAtBuild(const Case& probe) const;
  bool Matches(const Failure& failure) const;

  const Runner run_;
  Journal& journal_;
  Rules rules_;
  const absl::Time started_ = absl::Now();
  std::atomic<double> slowest_eager_ = 0;
  std::mutex mutex_;
  std::map<std::string, OtherFailure> others_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_TRIAL_ORACLE_H_
