// Finds where a wrong result begins.
#ifndef MATCHSTICK_MINIFIER_SEARCH_DIVERGENCE_H_
#define MATCHSTICK_MINIFIER_SEARCH_DIVERGENCE_H_

#include <optional>
#include <string>

#include "minifier/search/oracle.h"

namespace matchstick {

struct Origin {
  std::string node;
  Divergence divergence;
};

// One trial that returns every value. Nothing if the values are right then: returning one can stop the very fusion that
// is at fault, and gradients are not among them. `subject` must be observed.
absl::StatusOr<std::optional<Origin>> WatchEveryValue(const Oracle& oracle, const Case& subject);

// Bisects for the shortest start of the graph that still goes wrong, or for gradients its shortest end. It returns no
// more values than cross the cut.
absl::StatusOr<Origin> BisectOrigin(const Oracle& oracle, const Case& subject, const Divergence& whole);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_SEARCH_DIVERGENCE_H_
