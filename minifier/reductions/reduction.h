// Reductions say what could go. They run no trials and know nothing of the search.
#ifndef MATCHSTICK_MINIFIER_REDUCTIONS_REDUCTION_H_
#define MATCHSTICK_MINIFIER_REDUCTIONS_REDUCTION_H_

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/case/case.h"
#include "minifier/checks/check.h"
#include "support/files.h"

namespace matchstick {

// An edit is applied to whatever case is best when its turn comes, which is observed. It names what it changes, and
// gives nothing if that has gone.
using Edit = std::function<std::optional<Case>(const Case&)>;
using Edits = std::vector<Edit>;

// An edit from a function that changes a copy of the case in a way that may alter its values. Nothing comes of it if
// the function returns false or changes nothing.
Edit Change(std::function<bool(Case&)> change);
// The same from a function that never declines.
Edit Rewrite(std::function<void(Case&)> rewrite);

// Runs of `longest` items, then of half as many, and so on down to `shortest`. Those of one length go from the end,
// since removing a user frees what it used.
template <typename Run>
std::vector<Run> ShrinkingRuns(const auto& items, int64_t longest, int64_t shortest = 1) {
  std::vector<Run> runs;
  for (int64_t length = longest; length >= shortest; length /= 2) {
    for (int64_t end = std::ssize(items); end > 0; end -= length) {
      runs.emplace_back(items.begin() + std::max<int64_t>(end - length, 0), items.begin() + end);
    }
  }
  return runs;
}

struct Problem {
  const Case& best;
  const Failure& failure;
  const Path& data;
  TrialPolicy policy;
};

enum class Tier {
  kGuesses,  // Is tried once, on a large case.
  kOps,      // Makes the case smaller.
  kDetails,  // Makes what is left plainer.
};

struct Reduction {
  const char* name;
  Edits (*propose)(const Problem&);
  Tier tier;
  bool fine;  // Takes many small steps.
  const char* description;
  bool shortcut = false;  // Others get there in smaller steps, so it is not tried again once it has lost.
};

// In the order in which they run.
const std::vector<Reduction>& Reductions();
// The names of those to leave out: all but `only`, if that has any, and `skipped`. Fails for a name not in the table.
absl::StatusOr<Names> ReductionsToSkip(const Lines& only, const Lines& skipped);

// Small parts of a large case that are worth a try before any search: around `suspect`, if it names a node, the ops
// that the compiler blamed and around their lines, and the user's own code without the libraries'.
Edits Guesses(const Case& subject, const Failure& failure, const std::string& suspect = "");

// Keeps only the ops that come from a source line of `model`.
Edit KeepLinesOf(const Case& model);

Edits DropCalls(const Problem& problem);
Edits PlainSurroundings(const Problem& problem);
Edits PlainTensors(const Problem& problem);
Edits SimplifySubclasses(const Problem& problem);
Edits ShrinkWorld(const Problem& problem);
Edits KeepWindows(const Problem& problem);
Edits DropOutputs(const Problem& problem);
Edits CutRanges(const Problem& problem);
Edits OpenSubgraphs(const Problem& problem);
Edits CutSingles(const Problem& problem);
Edits Bypass(const Problem& problem);
Edits DropStatements(const Problem& problem);
Edits FlattenStatements(const Problem& problem);
Edits SimplifyExpressions(const Problem& problem);
Edits InlineWrappers(const Problem& problem);
Edits DropItems(const Problem& problem);
Edits DropSurroundings(const Problem& problem);
Edits FixScalars(const Problem& problem);
Edits DropArguments(const Problem& problem);
Edits PlainLayouts(const Problem& problem);
Edits SeedValues(const Problem& problem);
Edits SimplifyValues(const Problem& problem);
Edits LeaveTheGpu(const Problem& problem);
Edits PlainDtypes(const Problem& problem);
Edits ShrinkSizes(const Problem& problem);
Edits DropDimensions(const Problem& problem);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REDUCTIONS_REDUCTION_H_
