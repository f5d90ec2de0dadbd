// Minifies a run folder, and tells the user what came of it.
#include "minifier/pipeline/minify.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "minifier/cli/commands.h"
#include "minifier/cli/gpu_evidence.h"
#include "minifier/cli/pytorch_minifier.h"
#include "minifier/cli/toolchain.h"
#include "minifier/report/report.h"
#include "minifier/report/wording.h"

namespace matchstick {
namespace {

constexpr int kMostLinesToShow = 80;

absl::StatusOr<int> Tell(Minified minified, OpenRun& run, const Options& options) {
  Result& result = minified.result;
  const RunFolder& folder = run.folder;
  const bool verified = result.status == Result::Status::kVerified;
  result.log = LogOf(minified.proof);
  const Failure failure = result.failure.value_or(Failure());
  if (result.failure) result.failure->measurements.erase("kernel_script");
  if (!minified.earlier_stands && result.status != Result::Status::kNoFailure) AddToolchain(run, options, result);
  if (!minified.earlier_stands) RETURN_IF_ERROR(WriteReports(result, folder));
  if (result.status == Result::Status::kNoFailure) return Console().Finish(kNoFailure, result.summary);
  if (minified.earlier_stands && !result.repro.empty()) {
    return Console().Finish(
        kNoRepro, absl::StrCat(result.summary, ". The earlier, verified one stands: ", folder.repro().string()));
  }
  if (verified && std::ranges::count(result.repro, '\n') <= kMostLinesToShow)
    std::cout << "\n" << result.repro << std::endl;
  for (const std::string& line : Advice(failure)) Console().Say(line);
  if (result.repro.empty()) {
    return Console().Finish(kNoRepro,
                            absl::StrCat(result.summary, " What is known is in ", folder.report().string(), "."));
  }
  Console().Say("before you share it: of your program, the repro holds " + minified.disclosure);
  if (verified) SayIfKnown(failure, result.repro, options);
  if (const absl::Status added = verified ? AddGpuEvidence(failure, run, options) : absl::OkStatus(); !added.ok())
    Console().Say(std::string(added.message()));
  const int status = Console().Finish(verified ? kVerifiedRepro : kNoRepro,
                                      absl::StrCat(result.summary, ", in ", Count(result.trials, "trial"), " and ",
                                                   std::round(result.seconds), " s: ", folder.repro().string()));
  if (!result.finished && run.minify.reduce)
    Console().Say("it may shrink further: matchstick minify " + ShellWord(folder.path));
  return status;
}

}  // namespace

absl::StatusOr<int> MinifyFolder(const RunFolder& folder, const Options& options, const Conclusion& captured,
                                 std::unique_ptr<Sandbox> ahead) {
  ASSIGN_OR_RETURN(const std::unique_ptr<OpenRun> run, OpenRun::Open(folder, options, std::move(ahead)));
  run->minify.reduce = captured.level != 1;
  run->minify.just_failed = captured.failure.has_value();
  if (const std::optional<Failure>& failure = run->capture.failure) {
    Console().Say(Describe(*failure));
    for (const std::string& remark : failure->remarks) {
      if (remark.find(failure->message) == std::string::npos) Console().SayPrintable(remark);
    }
    if (!failure->ranks.empty()) Console().Say("met by " + failure->ranks);
    if (!failure->onset.what.empty()) Console().SayPrintable("first wrong: " + OnsetText(failure->onset));
    SayIfKnown(*failure, "", options);
  }
  const Stop stop;
  RETURN_IF_ERROR(run->StartBaseline(options, stop));
  const absl::StatusOr<Minified> minified = Minify(run->task());
  if (absl::IsCancelled(minified.status())) {
    return Console().Finish(
        kNoRepro, "interrupted before any replay had failed. To go on: matchstick minify " + ShellWord(folder.path));
  }
  run->StopBaseline();
  RETURN_IF_ERROR(minified.status());
  ASSIGN_OR_RETURN(const int status, Tell(*minified, *run, options));
  if (status != kVerifiedRepro || !options.bisect || stop.interrupted()) return status;
  const absl::StatusOr<int> bisected = BisectRun(*run, options);
  return options.command == "bisect" || !bisected.ok() ? bisected : status;
}

absl::StatusOr<int> MinifyCommand(const Options& options) {
  if (const auto file = FindPyTorchFile(options.inputs[0])) return RunCommand(ImportOptions(options, *file));
  ASSIGN_OR_RETURN(const RunFolder folder, OutputFolderFor(options));
  return MinifyFolder(folder, options);
}

}  // namespace matchstick
