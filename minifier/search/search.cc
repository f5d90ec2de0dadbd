#include "minifier/search/search.h"

#include <deque>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>

#include "support/document.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

// Above this size, a hang is taken to be a blow-up that every op adds to. Removing them one at a time would cost a wait
// each, and would only lead to the edge of the time limit.
constexpr int kMostOpsToWaitFor = 16;
// A blow-up slows every part of the compiler, so its smaller forms are often found stuck in a later one. After this
// many of those, the case is near the edge, and no smaller one is tried.
constexpr int kMostVainWaits = 6;
// A reduction has few edits for a case this small, so spare workers go on to those of the next. For a larger case,
// proposing them all after each win would cost more than it saves.
constexpr int kMostOpsToSpeculate = 16;

std::string ScriptDigest(const Case& subject) { return Digest(ScriptOf(subject)); }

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

absl::StatusOr<std::optional<Winner>> FirstWinner(const Oracle& oracle, const Case& base, absl::Span<const Edit> edits,
                                                  int jobs, const std::function<void(const Trial&)>& on_miss) {
  std::mutex mutex;
  std::optional<Winner> winner;
  absl::flat_hash_map<std::string, size_t> proposed;
  const absl::Status status = RunInOrder(edits.size(), jobs, [&](size_t index) -> absl::StatusOr<bool> {
    std::optional<Case> candidate = edits[index](base);
    if (!candidate) return false;
    const std::string identity = ScriptDigest(*candidate);
    // A later edit that got here first does not stand for this one, or the winner would depend on the timing.
    if (const std::lock_guard lock(mutex); proposed.try_emplace(identity, index).first->second < index) return false;
    const auto beaten = [&] {
      const std::lock_guard lock(mutex);
      return winner && winner->index < index;
    };
    ASSIGN_OR_RETURN(Trial trial, oracle.Speculate(*candidate, beaten));
    if (trial.verdict != Verdict::kSame) {
      if (on_miss) on_miss(trial);
      return false;
    }
    const std::lock_guard lock(mutex);
    if (!winner || index < winner->index) winner = {index, {*std::move(candidate), std::move(trial)}};
    return true;
  });
  // A win aborts the later trials, and is kept even if the search was stopped meanwhile: the next trial says so again.
  if (!winner) RETURN_IF_ERROR(status);
  return winner;
}

Search::Search(const Oracle& oracle, std::vector<Step> steps, Options options)
    : oracle_(oracle), options_(std::move(options)), steps_(std::move(steps)), visited_{ScriptDigest(best().subject)} {}

absl::Status Search::Amend(const Case& subject) {
  steps_.back().subject = subject;
  visited_ = {ScriptDigest(subject)};
  return options_.on_step(best());
}

absl::Status Search::Rewind(size_t count) {
  steps_.resize(count);
  vain_waits_ = 0;
  return options_.on_step(best());
}

bool Search::TooSlowToPolish() const {
  return IsRolled(best().subject) || (policy().waits() && CountOps(best().subject.graph) > kMostOpsToWaitFor);
}

bool Search::TriesEveryOp() const {
  return !TooSlowToPolish() && vain_waits_ < kMostVainWaits && !options_.skipped.contains("singles");
}

absl::Status Search::ObserveBest() {
  return best().subject.observed ? absl::OkStatus() : oracle_.Observe(steps_.back().subject);
}

absl::StatusOr<std::optional<size_t>> Search::Advance(absl::Span<const Edit> edits) {
  std::vector<Edit> unvisited;
  unvisited.reserve(edits.size());
  for (const Edit& edit : edits) {
    unvisited.emplace_back([&](const Case& base) {
      std::optional<Case> candidate = edit(base);
      if (candidate && vain_waits_ >= kMostVainWaits && SizeOf(*candidate) < SizeOf(base)) candidate.reset();
      return candidate && !visited_.contains(ScriptDigest(*candidate)) ? candidate : std::nullopt;
    });
  }
  const auto count_wait = [&, waits = policy().waits()](const Trial& trial) {
    if (waits && trial.verdict == Verdict::kOther && Exhausts(trial.failure)) ++vain_waits_;
  };
  RETURN_IF_ERROR(ObserveBest());
  ASSIGN_OR_RETURN(std::optional<Winner> winner,
                   FirstWinner(oracle_, best().subject, unvisited, options_.jobs, count_wait));
  if (!winner) return std::nullopt;
  ForgetObservations(steps_.back().subject);
  steps_.push_back(std::move(winner->step));
  visited_.insert(ScriptDigest(best().subject));
  RETURN_IF_ERROR(options_.on_step(best()));
  return winner->index;
}

bool Search::MuchSmallerThan(int size) const { return 3 * SizeOf(best().subject) < 2 * size; }

absl::Status Search::Continue(absl::Span<const Edit> edits, int size) {
  while (!edits.empty() && !MuchSmallerThan(size)) {
    ASSIGN_OR_RETURN(const std::optional<size_t> winner, Advance(edits));
    edits.remove_prefix(winner ? *winner + 1 : edits.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Search::Apply(const std::vector<Edit>& edits) {
  const size_t steps = steps_.size();
  RETURN_IF_ERROR(Continue(edits, SizeOf(best().subject)));
  return steps_.size() > steps;
}

Edits Search::Propose(const Reduction& reduction) const {
  const Step& step = best();
  const bool slow = reduction.fine && (TooSlowToPolish() || (policy().coarse && reduction.tier == Tier::kDetails));
  const bool idle = reduction.tier == Tier::kOps && reduction.shortcut && SizeOf(step.subject) <= 1;
  if (slow || idle || spent_.contains(reduction.propose)) return {};
  return reduction.propose(
      {.best = step.subject, .failure = step.trial.failure, .data = options_.data, .policy = policy()});
}

absl::Status Search::RunRound(Tier tier) {
  std::deque<const Reduction*> waiting;
  for (const Reduction& reduction : Reductions()) {
    if (reduction.tier == tier && !options_.skipped.contains(reduction.name)) waiting.push_back(&reduction);
  }
  // After a big win the coarse reductions, which come first, are the best bet again.
  for (const int first_size = SizeOf(best().subject);
       !waiting.empty() && (tier == Tier::kDetails || !MuchSmallerThan(first_size));) {
    RETURN_IF_ERROR(ObserveBest());
    const int size = SizeOf(best().subject);
    const bool speculates = options_.jobs > 1 && size <= kMostOpsToSpeculate && !policy().costly();
    Edits edits;
    std::vector<size_t> ends;
    while (ends.size() < (speculates ? waiting.size() : 1)) {
      std::ranges::move(Propose(*waiting[ends.size()]), std::back_inserter(edits));
      ends.push_back(edits.size());
    }
    ASSIGN_OR_RETURN(const std::optional<size_t> winner, Advance(edits));
    // Reductions after the winner's propose again, as they would have if each had waited for its turn.
    for (size_t begin = 0; const size_t end : ends) {
      const Reduction* reduction = waiting.front();
      waiting.pop_front();
      if (winner && *winner < end) {
        RETURN_IF_ERROR(Continue(absl::MakeConstSpan(edits).first(end).subspan(*winner + 1), size));
        break;
      }
      if (reduction->shortcut && end > begin) spent_.insert(reduction->propose);
      begin = end;
    }
  }
  return absl::OkStatus();
}

absl::Status Search::ReduceOps() {
  for (size_t steps = 0; std::exchange(steps, steps_.size()) != steps_.size();) RETURN_IF_ERROR(RunRound(Tier::kOps));
  return absl::OkStatus();
}

absl::Status Search::Reduce(Tier tier) {
  RETURN_IF_ERROR(ReduceOps());
  // Details seldom depend on each other, so they get another round only when the case has become smaller.
  for (int size = -1; tier == Tier::kDetails && size != SizeOf(best().subject);) {
    size = SizeOf(best().subject);
    RETURN_IF_ERROR(RunRound(Tier::kDetails));
    RETURN_IF_ERROR(ReduceOps());
  }
  return absl::OkStatus();
}

}  // namespace matchstick
