#include "minifier/reductions/reduction.h"

#include <utility>

#include "minifier/reductions/source_edit.h"

namespace matchstick {

Edit Change(std::function<bool(Case&)> change) {
  return [change = std::move(change)](const Case& base) -> std::optional<Case> {
    Case before = base;
    ForgetObservations(before);
    Case after = before;
    if (!change(after)) return std::nullopt;
    Tidy(after);
    return after == before ? std::nullopt : std::optional(after);
  };
}

Edit Rewrite(std::function<void(Case&)> rewrite) {
  return Change([rewrite = std::move(rewrite)](Case& subject) {
    rewrite(subject);
    return true;
  });
}

namespace {

Edits FirstGuesses(const Problem& problem) { return Guesses(problem.best, problem.failure); }

// Whatever the compiled function no longer mentions goes at no cost, so it is worth finishing first.
Edits ShrinkEntry(const Problem& problem) {
  const std::vector<Source> sources = Sources(problem.best);
  if (sources.size() < 2) return {};
  Case narrowed = problem.best;
  for (size_t i = 1; i < sources.size(); ++i) narrowed.definitions[sources[i].definition()].syntax.clear();
  Edits edits;
  for (const auto propose : {DropStatements, SimplifyExpressions, FlattenStatements, DropItems}) {
    for (Edit& edit : propose({narrowed, problem.failure, problem.data})) edits.push_back(std::move(edit));
  }
  return edits;
}

// A failure to compile often needs nothing of its inputs. This then saves a compile for each of the steps.
Edits PlainestInputs(const Problem& problem) {
  if (!problem.failure.compiling || problem.best.source_level || problem.policy.waits() || problem.policy.measures)
    return {};
  return {[failure = problem.failure, data = problem.data](const Case& base) -> std::optional<Case> {
    Case subject = base;
    for (const auto propose : {SeedValues, PlainLayouts, ShrinkSizes, DropDimensions}) {
      Edits edits = propose({subject, failure, data});
      // These two begin with their boldest edit, and go on to ever more cautious ones.
      if (propose == SeedValues || propose == ShrinkSizes) edits.resize(1);
      for (const Edit& edit : edits) {
        if (std::optional<Case> plainer = edit(subject)) subject = *std::move(plainer);
      }
    }
    return subject == base ? std::nullopt : std::optional(subject);
  }};
}

}  // namespace

const std::vector<Reduction>& Reductions() {
  static const auto& table = *new std::vector<Reduction>{
      {"guesses", FirstGuesses, Tier::kGuesses, false, "keep only what is near the blamed op or the first wrong value"},
      {"plain-tensors", PlainTensors, Tier::kOps, false, "replace every tensor subclass by a plain tensor"},
      {"windows", KeepWindows, Tier::kOps, false, "keep half of the graph"},
      {"calls", DropCalls, Tier::kOps, false, "make fewer calls, and no backward"},
      {"outputs", DropOutputs, Tier::kOps, false, "drop outputs, and what only they need"},
      {"settings", PlainSurroundings, Tier::kOps, false, "drop every setting and flag at once", /*shortcut=*/true},
      {"ranges", CutRanges, Tier::kOps, false, "replace a run of ops by its recorded values"},
      {"subgraphs", OpenSubgraphs, Tier::kOps, false, "inline a subgraph, or shorten it"},
      {"singles", CutSingles, Tier::kOps, true, "replace one op by its recorded value"},
      {"bypass", Bypass, Tier::kOps, true, "replace an op by something that it was computed from"},
      {"entry-function", ShrinkEntry, Tier::kOps, true, "shorten the compiled function before those that it calls"},
      {"statements", DropStatements, Tier::kOps, false, "delete statements, methods and attributes"},
      {"branches", FlattenStatements, Tier::kOps, true,
       "replace a branch or loop by its body, a variable by its value"},
      {"expressions", SimplifyExpressions, Tier::kOps, true, "replace an expression by a part or its recorded value"},
      {"wrappers", InlineWrappers, Tier::kOps, true, "put the body of a function or module in the place of its call"},
      {"items", DropItems, Tier::kOps, true, "drop an argument, parameter, base class, decorator or list item"},
      {"subclasses", SimplifySubclasses, Tier::kDetails, false, "replace one tensor subclass by a plain tensor"},
      {"world", ShrinkWorld, Tier::kDetails, false, "use a fake process group, or fewer ranks"},
      {"device", LeaveTheGpu, Tier::kDetails, false, "move everything from the GPU to the CPU"},
      {"zero-inputs", PlainestInputs, Tier::kDetails, false, "make every input a single zero, at once"},
      {"settings-again", PlainSurroundings, Tier::kDetails, false,
       "drop every setting at once, when only one op is left", /*shortcut=*/true},
      {"surroundings", DropSurroundings, Tier::kDetails, false, "drop one option, setting or mode"},
      {"seeds", SeedValues, Tier::kDetails, false, "replace all recorded values by constant or seeded ones"},
      {"scalars", FixScalars, Tier::kDetails, true, "make a symbolic size or a scalar input constant"},
      {"arguments", DropArguments, Tier::kDetails, true, "leave an argument to its default"},
      {"layouts", PlainLayouts, Tier::kDetails, true, "make an input contiguous, unshared and free of flags"},
      {"sizes", ShrinkSizes, Tier::kDetails, true, "shrink a size wherever it occurs"},
      {"ranks", DropDimensions, Tier::kDetails, true, "drop a dimension"},
      {"layouts-again", PlainLayouts, Tier::kDetails, true, "make an input contiguous once it has been shrunk"},
      {"dtypes", PlainDtypes, Tier::kDetails, true, "use float32 or int64"},
      {"values", SimplifyValues, Tier::kDetails, true, "move an input's values towards zeros, ones or one NaN"},
  };
  return table;
}

absl::StatusOr<Names> ReductionsToSkip(const Lines& only, const Lines& skipped) {
  Names names(skipped.begin(), skipped.end());
  Names unknown = names;
  unknown.insert(only.begin(), only.end());
  for (const Reduction& reduction : Reductions()) {
    unknown.erase(reduction.name);
    if (!only.empty() && std::ranges::count(only, reduction.name) == 0) names.insert(reduction.name);
  }
  if (unknown.empty()) return names;
  return absl::InvalidArgumentError("there is no reduction '" + *unknown.begin() +
                                    "'. See `matchstick --list-reductions`.");
}

}  // namespace matchstick
