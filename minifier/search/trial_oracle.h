// The real oracle: runs a candidate's script uncompiled and then compiled, and journals the verdict.
#ifndef MATCHSTICK_MINIFIER_SEARCH_TRIAL_ORACLE_H_
#define MATCHSTICK_MINIFIER_SEARCH_TRIAL_ORACLE_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "minifier/checks/check.h"
#include "minifier/search/session.h"
#include "minifier/search/user_test.h"

namespace matchstick {

struct Rules {
  std::optional<Failure> reference;  // Without one, any failure is the same.
  Match least = Match::kSimilar;     // How like it a failure must be.
  bool margins = true;               // Trials get the limits of their policy, and not the case's own. They may be dry.
  Reach reach = Reach::kAll;         // That of the reference, where trials may stop.
  // What this machine allows a trial, whatever its check.
  double seconds = 0;
  int64_t memory_bytes = 0;
  Path home;
  std::string check_text;  // A failure that does not mention this is none.
  UserTest test;           // If set, it takes the place of the compiled run and of the reference.
};

class TrialOracle : public Oracle {
 public:
  TrialOracle(Session& session, Rules rules, const Stop& stop)
      : session_(session), rules_(std::move(rules)), stop_(stop) {}

  absl::StatusOr<Trial> Try(const Case& candidate) const override { return Judge(candidate, /*remember=*/true); }
  absl::StatusOr<Trial> Retry(const Case& candidate) const override { return Judge(candidate, /*remember=*/false); }
  absl::StatusOr<Trial> Speculate(const Case& candidate, const std::function<bool()>& unwanted) const override {
    return Judge(candidate, /*remember=*/true, unwanted);
  }
  absl::Status Observe(Case& subject) const override;

 private:
  absl::StatusOr<Trial> Judge(const Case& candidate, bool remember, const std::function<bool()>& unwanted = {}) const;
  absl::StatusOr<Trial> Run(const Case& probe, const TrialPolicy& policy, Job job) const;
  absl::StatusOr<Outcome> RunBesideBaseline(Case probe, Job job) const;
  Job JobFor(const Case& probe, std::string script) const;
  Job Uncompiled(Job job, Job::Mode mode, int attempts) const;
  Trial Matched(Trial trial) const;

  Session& session_;
  const Rules rules_;
  const Stop stop_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_TRIAL_ORACLE_H_
