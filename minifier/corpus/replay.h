// Replays a corpus on the installed PyTorch.
#ifndef MATCHSTICK_MINIFIER_CORPUS_REPLAY_H_
#define MATCHSTICK_MINIFIER_CORPUS_REPLAY_H_

#include <string>

#include "minifier/corpus/corpus.h"
#include "minifier/sandbox/runner.h"

namespace matchstick {

struct EntryStatus {
  enum class State {
    kStillFails,
    kFixed,
    kChanged,    // It fails in another way, or uncompiled too.
    kRegressed,  // It fails as recorded, on a version that is not known to, after it has passed on another.
    kNoRepro,
    kNeedsGpu,  // There is none, or only a simulated one where its kernels would have to run.
  };

  bool alarming() const { return state == State::kChanged || state == State::kRegressed; }

  std::string name;
  State state = State::kNoRepro;
  std::string finding;  // How it has changed.
  double seconds = 0;
};

// `job` has the limits. The repro runs in a fork of a warm worker; unless it then fails as recorded, a fresh
// interpreter has the last word.
absl::StatusOr<EntryStatus> CheckEntry(const Entry& entry, Runner& runner, Job job, const Stop& stop,
                                       bool simulated = false);

std::string StateName(EntryStatus::State state);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CORPUS_REPLAY_H_
