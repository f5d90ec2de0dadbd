// The one search. Reductions propose edits; it tries them, several at a time, and keeps the first that still fails.
#ifndef MATCHSTICK_MINIFIER_SEARCH_SEARCH_H_
#define MATCHSTICK_MINIFIER_SEARCH_SEARCH_H_

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "absl/types/span.h"
#include "minifier/reductions/reduction.h"
#include "minifier/search/oracle.h"

namespace matchstick {

// A case that was seen to fail, and the trial in which it did.
struct Step {
  Case subject;
  Trial trial;
  absl::Time found = absl::Now();
};

struct Winner {
  size_t index;
  Step step;
};

// Runs `work` for 0, 1, ... on `jobs` threads, and hands out no further index once a call returns true or an error.
absl::Status RunInOrder(size_t count, int jobs, const std::function<absl::StatusOr<bool>(size_t)>& work);

// The first of the edits, in their order whatever the timing, that turns `base` into a case with the same failure.
absl::StatusOr<std::optional<Winner>> FirstWinner(const Oracle& oracle, const Case& base, absl::Span<const Edit> edits,
                                                  int jobs, const std::function<void(const Trial&)>& on_miss = {});

class Search {
 public:
  struct Options {
    int jobs = 1;
    Path data;
    Names skipped;  // Reductions.
    std::function<absl::Status(const Step&)> on_step = [](const Step& /*best*/) { return absl::OkStatus(); };
  };

  // It goes on from the last of `steps`.
  Search(const Oracle& oracle, std::vector<Step> steps, Options options);

  // Tries each edit in turn on the best case so far. Returns whether any won.
  absl::StatusOr<bool> Apply(const std::vector<Edit>& edits);
  // Until no reduction of that tier or a lower one wins. After kOps, no single op can be removed.
  absl::Status Reduce(Tier tier);

  // Replaces the best case without a trial, as when its number of attempts changes.
  absl::Status Amend(const Case& subject);
  // Forgets every step after the first `count`.
  absl::Status Rewind(size_t count);

  // Whether Reduce, run to its end, has tried to remove each op of the best case.
  bool TriesEveryOp() const;
  const Oracle& oracle() const { return oracle_; }
  const Step& best() const { return steps_.back(); }
  // From the start to the best. Only the best keeps its observations.
  const std::vector<Step>& steps() const { return steps_; }

 private:
  // Takes the first edit that wins, and returns its index.
  absl::StatusOr<std::optional<size_t>> Advance(absl::Span<const Edit> edits);
  // Tries each edit in turn, for as long as the case is near the size that they were cut to fit.
  absl::Status Continue(absl::Span<const Edit> edits, int size);
  bool MuchSmallerThan(int size) const;
  TrialPolicy policy() const { return PolicyFor(best().subject, best().trial.failure); }
  bool TooSlowToPolish() const;
  Edits Propose(const Reduction& reduction) const;
  // Gives each reduction of the tier its turn.
  absl::Status RunRound(Tier tier);
  absl::Status ReduceOps();
  absl::Status ObserveBest();

  const Oracle& oracle_;
  const Options options_;
  std::vector<Step> steps_;
  absl::flat_hash_set<std::string> visited_;              // So that two reductions cannot undo each other for ever.
  absl::flat_hash_set<Edits (*)(const Problem&)> spent_;  // Shortcuts that have lost.
  std::atomic<int> vain_waits_ = 0;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_SEARCH_H_
