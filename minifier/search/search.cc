#include "minifier/search/search.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "minifier/disk/document.h"
#include "minifier/launcher/emit_script.h"
#include "minifier/status_macros.h"

namespace matchstick {
namespace {

// Above this size, a hang is taken to be a blow-up that every op adds to. Removing them one at a time would cost a wait
// each, and would only lead to the edge of the time limit.
constexpr int kMostOpsToPolishAHang = 16;
// A blow-up slows every part of the compiler, so its smaller forms are often found stuck in a later one. After this
// many of those, the case is near the edge, and no smaller one is tried.
constexpr int kMostVainWaits = 6;

std::string Identity(const Case& subject) { return Digest(EmitScript(subject).text); }

}  // namespace

absl::Status RunInOrder(size_t count, int jobs, const std::function<absl::StatusOr<bool>(size_t)>& work) {
  std::mutex mutex;
  size_t next = 0;
  absl::Status status;
  const auto serve = [&] {
    for (std::unique_lock lock(mutex); next < count;) {
      const size_t index = next++;
      lock.unlock();
      const absl::StatusOr<bool> done = work(index);
      lock.lock();
      status.Update(done.status());
      if (!done.ok() || *done) next = count;
    }
  };
  std::vector<std::thread> threads;
  for (size_t i = 1; i < std::min<size_t>(jobs, count); ++i) threads.emplace_back(serve);
  serve();
  for (std::thread& thread : threads) thread.join();
  return status;
}

absl::StatusOr<std::optional<Winner>> FirstWinner(Oracle& oracle, const Case& base, absl::Span<const Edit> edits,
                                                  int jobs, const std::function<void(const Trial&)>& on_miss) {
  std::mutex mutex;
  std::optional<Winner> winner;
  absl::flat_hash_map<std::string, size_t> proposed;
  const absl::Status status = RunInOrder(edits.size(), jobs, [&](size_t index) -> absl::StatusOr<bool> {
    std::optional<Case> candidate = edits[index](base);
    if (!candidate) return false;
    const std::string identity = Identity(*candidate);
    // A later edit that got here first does not stand for this one, or the winner would depend on the timing.
    if (const std::lock_guard lock(mutex); proposed.try_emplace(identity, index).first->second < index) return false;
    ASSIGN_OR_RETURN(Trial trial, oracle.Try(*candidate));
    if (trial.verdict != Verdict::kSame) {
      if (on_miss) on_miss(trial);
      return false;
    }
    const std::lock_guard lock(mutex);
    if (!winner || index < winner->index) winner = {index, {*std::move(candidate), std::move(trial)}};
    return true;
  });
  // A win is kept even if the search was stopped meanwhile; the next trial reports the stop again.
  if (!winner) RETURN_IF_ERROR(status);
  return winner;
}

Search::Search(Oracle& oracle, Step start, Options options)
    : oracle_(oracle), options_(std::move(options)), steps_{std::move(start)}, visited_{Identity(best().subject)} {}

void Search::Amend(const Case& subject) {
  steps_.back().subject = subject;
  visited_ = {Identity(subject)};
}

void Search::Rewind(size_t count) {
  steps_.resize(count);
  vain_waits_ = 0;
}

absl::Status Search::ObserveBest() {
  return best().subject.observed ? absl::OkStatus() : oracle_.Observe(steps_.back().subject);
}

absl::StatusOr<bool> Search::Apply(const std::vector<Edit>& edits) {
  std::vector<Edit> unvisited;
  unvisited.reserve(edits.size());
  for (const Edit& edit : edits) {
    unvisited.emplace_back([&](const Case& base) {
      std::optional<Case> candidate = edit(base);
      if (candidate && vain_waits_ >= kMostVainWaits && SizeOf(*candidate) < SizeOf(base)) candidate.reset();
      return candidate && !visited_.contains(Identity(*candidate)) ? candidate : std::nullopt;
    });
  }
  const auto count_wait = [&](const Trial& trial) {
    if (trial.verdict == Verdict::kOther && trial.failure.kind == Failure::Kind::kHang) ++vain_waits_;
  };
  const int ops_before = SizeOf(best().subject);
  bool won = false;
  for (absl::Span<const Edit> rest = unvisited; !rest.empty();) {
    RETURN_IF_ERROR(ObserveBest());
    ASSIGN_OR_RETURN(std::optional<Winner> winner,
                     FirstWinner(oracle_, best().subject, rest, options_.jobs, count_wait));
    if (!winner) break;
    won = true;
    rest.remove_prefix(winner->index + 1);
    ForgetObservations(steps_.back().subject);
    steps_.push_back(std::move(winner->step));
    visited_.insert(Identity(best().subject));
    if (options_.on_step) RETURN_IF_ERROR(options_.on_step(best()));
    // The remaining edits were cut to fit a much larger case.
    if (3 * SizeOf(best().subject) < 2 * ops_before) break;
  }
  return won;
}

absl::StatusOr<bool> Search::Run(const Reduction& reduction) {
  const Step& step = best();
  if (reduction.fine && step.subject.time_limit > 0 && CountOps(step.subject.graph) > kMostOpsToPolishAHang)
    return false;
  RETURN_IF_ERROR(ObserveBest());
  return Apply(reduction.propose({.best = step.subject, .failure = step.trial.failure, .data = options_.data}));
}

absl::Status Search::ReduceOps() {
  for (bool won = true; std::exchange(won, false);) {
    const int ops_before = SizeOf(best().subject);
    for (const Reduction& reduction : Reductions()) {
      if (reduction.tier != Tier::kOps) continue;
      ASSIGN_OR_RETURN(const bool won_now, Run(reduction));
      won |= won_now;
      // After a big win the coarse reductions, which come first, are the best bet again.
      if (3 * SizeOf(best().subject) < 2 * ops_before) break;
    }
  }
  return absl::OkStatus();
}

absl::Status Search::Reduce(Tier tier) {
  RETURN_IF_ERROR(ReduceOps());
  // Details seldom depend on each other, so they get another round only when the case has become smaller.
  for (int size = -1; tier == Tier::kDetails && size != SizeOf(best().subject);) {
    size = SizeOf(best().subject);
    for (const Reduction& reduction : Reductions()) {
      if (reduction.tier == Tier::kDetails) RETURN_IF_ERROR(Run(reduction).status());
    }
    RETURN_IF_ERROR(ReduceOps());
  }
  return absl::OkStatus();
}

}  // namespace matchstick
