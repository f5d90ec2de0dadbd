// Names the first value of a wrong result that diverges.
#include <iostream>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/console.h"
#include "minifier/cli/open_run.h"
#include "minifier/cli/pytorch_files.h"
#include "minifier/emit/python_text.h"
#include "minifier/search/divergence.h"
#include "support/status_macros.h"

namespace matchstick {

absl::StatusOr<int> AnalyzeCommand(const Options& options) {
  constexpr size_t kWidth = 200;
  Options comparing = options;
  comparing.accuracy = true;
  if (const auto file = FindPyTorchFile(options.inputs[0])) return RunCommand(ImportOptions(comparing, *file));
  ASSIGN_OR_RETURN(const RunFolder folder, FindRunFolder(options.inputs[0]));
  ASSIGN_OR_RETURN(const std::unique_ptr<Workbench> bench, Workbench::Open(folder, comparing));
  const auto refuse = [](const Failure& failure) {
    return absl::InvalidArgumentError(absl::StrCat(
        "analyze is for wrong results, and this case holds another failure (", Describe(failure), "). Use minify."));
  };
  if (const auto& failure = bench->capture.failure; failure && failure->kind != Failure::Kind::kAccuracy)
    return refuse(*failure);
  ASSIGN_OR_RETURN(Workbench::Replay replay, bench->Reproduce(/*guess=*/false));
  if (!replay.step) {
    Console().Say(bench->Explain(replay));
    return replay.first.verdict == Verdict::kPasses ? kNoFailure : kNoRepro;
  }
  if (replay.step->trial.failure.kind != Failure::Kind::kAccuracy) return refuse(replay.step->trial.failure);

  Case& subject = replay.step->subject;
  RETURN_IF_ERROR(bench->oracle.Observe(subject));
  ASSIGN_OR_RETURN(std::optional<Origin> origin, WatchEveryValue(bench->oracle, subject));
  if (!origin) {
    Console().Say("no value is wrong when all are returned; bisecting the graph instead");
    ASSIGN_OR_RETURN(origin, BisectOrigin(bench->oracle, subject, replay.step->trial.failure.divergence));
  }
  PruneData(folder, bench->capture,
            bench->journal->best() ? Blobs(bench->journal->best()->subject) : std::set<std::string>());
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
