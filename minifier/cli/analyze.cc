// Names the first value of a wrong result that diverges.
#include <iostream>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/pytorch_minifier.h"
#include "minifier/pipeline/phases.h"
#include "minifier/search/divergence.h"

namespace matchstick {

absl::StatusOr<int> AnalyzeCommand(const Options& options) {
  constexpr size_t kWidth = 200;
  Options comparing = options;
  comparing.accuracy = true;
  if (const auto file = FindPyTorchFile(options.inputs[0])) return RunCommand(ImportOptions(comparing, *file));
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(options.inputs[0]));
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenRun> run, OpenRun::Open(folder, comparing));
  const auto refuse = [](const Failure& failure) {
    return absl::InvalidArgumentError(absl::StrCat(
        "analyze is for wrong results, and this case holds another failure (", Describe(failure), "). Use minify."));
  };
  if (const auto& failure = run->capture.failure; failure && !failure->diverges()) return refuse(*failure);
  const Stop stop;
  ASSIGN_OR_RETURN(Replay replay, Reproduce(run->task(), /*guess=*/false, stop));
  if (!replay.start) {
    return Console().Finish(replay.first.verdict == Verdict::kPasses ? kNoFailure : kNoRepro,
                            ExplainNoReplay(run->task(), replay));
  }
  Case& subject = replay.start->step.subject;
  const Failure& failure = replay.start->step.trial.failure;
  if (!failure.diverges()) return refuse(failure);

  const TrialOracle oracle(run->session, replay.start->rules, stop);
  RETURN_IF_ERROR(oracle.Observe(subject));
  ASSIGN_OR_RETURN(std::optional<Origin> origin, WatchEveryValue(oracle, subject));
  if (!origin) {
    Console().Say("no value is wrong when all are returned; bisecting the graph instead");
    ASSIGN_OR_RETURN(origin, BisectOrigin(oracle, subject, failure.divergence));
  }
  PruneData(folder, run->capture,
            run->journal->best() ? Blobs(run->journal->best()->subject) : std::set<std::string>());
  const Node* node = FindNode(subject.graph, origin->node);
  std::cout << "first divergence: " << (node != nullptr ? node->target : "the inputs") << "\n";
  if (node != nullptr && !node->source.file.empty()) {
    const SourceLine& source = node->source;
    std::cout << "  at " << OneLine(absl::StrCat(source.file, ":", source.line, ", in ", source.function), kWidth)
              << "\n    " << OneLine(source.code, kWidth) << "\n";
  }
  std::cout << "  " << origin->divergence.detail << "\n";
  return 0;
}

}  // namespace matchstick
