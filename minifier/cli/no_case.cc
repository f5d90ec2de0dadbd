// What to tell the user of a run that left no case. It must claim no more than was checked.
#include <sys/wait.h>

#include "absl/strings/str_cat.h"
#include "minifier/cli/program.h"
#include "minifier/pipeline/phases.h"
#include "minifier/report/report.h"
#include "support/signals.h"

namespace matchstick {
namespace {

std::string ExplainFailedProgram(const Options& options, int status, const Conclusion& all) {
  const std::string how = WIFEXITED(status) ? absl::StrCat("exits with status ", WEXITSTATUS(status))
                                            : absl::StrCat("dies of ", SignalName(WTERMSIG(status)));
  const std::string limit = options.memory_limit == 0
                                ? ""
                                : absl::StrCat(" If it ran out of memory, --memory-limit ",
                                               BytesText(options.memory_limit), " is too low for it even uncompiled.");
  if (!options.simulated_gpu.empty()) {
    return absl::StrCat(
        "the program ", how, ", outside the compiler. The simulated GPU may be the cause, since it ",
        "computes no values and lacks some libraries. Minify a case that a real GPU has captured instead.",
        MayRerun(options) && !options.rerun ? " --rerun would show whether it passes uncompiled." : "");
  }
  if (all.graphs == 0 && all.coverage.calls == 0)
    return absl::StrCat("the program ", how, " before it compiles anything. Mend what it printed above first.", limit);
  return absl::StrCat(
      "the program ", how,
      ", outside the compiler and its graphs. That does not clear the compiler, since a wrong result can cause it.",
      MayRerun(options) ? " --rerun would settle it, by running the program uncompiled too." : "", limit);
}

}  // namespace

NoCase ExplainNoCase(const Options& options, int status, const Conclusion& all, bool watched) {
  if (all.eager_failure) return {kNoFailure, NotTheCompilers(*all.eager_failure, all.compiled_type, MayRerun(options))};
  const std::string unseen = absl::StrCat(" If it does use torch.compile, it must run in the environment of ", Python(),
                                          ", and without TORCH_COMPILE_DISABLE.");
  const Asked asked = {.accuracy = all.level == 4,
                       .non_finite = options.watched.contains("non-finite"),
                       .sparse = options.check_from > 0 || options.check_every > 1,
                       .simulated = !options.simulated_gpu.empty(),
                       .rerun = options.rerun,
                       .may_rerun = MayRerun(options)};
  if (!options.imported.empty() && status == 0 && !asked.accuracy) {
    return {kNoFailure, absl::StrCat(options.imported.string(),
                                     " passes on this PyTorch. If its results are wrong, add --accuracy.")};
  }
  if (!watched && status != 0) return {kNoFailure, ExplainFailedProgram(options, status, all) + unseen};
  if (!watched) return {kNoFailure, "the program passes, and was never seen to compile anything." + unseen};
  const bool short_of_it = FallsShort(all.coverage, asked) || (all.profile && LeavesDoubt(*all.profile));
  const std::string start =
      status != 0 ? ExplainFailedProgram(options, status, all)
      : short_of_it
          ? "the program passes, but a graph that was to be checked could not be, so the compiler is not cleared."
          : "the program passes, and no compiler failure was found.";
  return {short_of_it || (asked.simulated && status != 0) ? kNotChecked : kNoFailure,
          absl::StrCat(start, all.profile ? ProfileText(*all.profile) : "", DescribeCoverage(all.coverage, asked))};
}

}  // namespace matchstick
