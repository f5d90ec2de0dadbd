// From a run folder, a repro or a report to entries of a corpus.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_ADDING_H_
#define MATCHSTICK_MINIFIER_TRIAGE_ADDING_H_

#include <string>
#include <vector>

#include "minifier/corpus/corpus.h"

namespace matchstick {

struct Addition {
  std::string name;
  bool fresh = false;  // Otherwise an entry for the same failure has learnt what it could.
};

// Adds each failure that `input` shows. Without a `name`, one is made from the failure. No file is ever overwritten but
// entry.json.
absl::StatusOr<std::vector<Addition>> AddToCorpus(const Path& folder, const std::string& input,
                                                  const std::string& name);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_ADDING_H_
