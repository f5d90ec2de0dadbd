#include "minifier/cli/gpu_evidence.h"

#include "absl/strings/str_cat.h"
#include "minifier/checks/signature.h"
#include "minifier/cli/console.h"
#include "re2/re2.h"
#include "support/programs.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

absl::Status WriteKernelAlone(const Failure& failure, OpenRun& run, const Options& options) {
  const Path file = run.folder.path / "kernel.py";
  RemoveTree(file);
  const auto script = failure.measurements.find("kernel_script");
  if (script == failure.measurements.end()) return absl::OkStatus();
  Job job = FreshJob(options);
  job.script = script->second.text;
  job.mode = Job::Mode::kCompiled;
  ASSIGN_OR_RETURN(const Outcome outcome, run.sandbox.Run(job, Stop()));
  const std::optional<Failure> alone = Classify(outcome);
  if (!alone || !Resembles(failure, *alone)) return absl::OkStatus();
  Console().Say("its kernel fails by itself too. For Triton's tracker: " + file.string());
  return WriteFile(file, job.script);
}

absl::Status Sanitize(const RunFolder& folder) {
  Console().Say("running compute-sanitizer on the repro");
  const Path log = folder.path / "sanitizer.log";
  // Inside one of the allocator's large blocks, no access is out of bounds. CUDA graphs cannot do without those,
  // though.
  const bool graphs =
      RE2::PartialMatch(ReadFile(folder.repro()).value_or(""), "reduce-overhead|max-autotune\"|cudagraphs");
  const ProgramResult result =
      RunPrograms({{"timeout", "600", "env", graphs ? "--" : "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer",
                    "--tool", "memcheck", Python(), folder.repro()}})[0];
  const std::string text = result.output + result.errors;
  std::string what;
  std::string where;
  const bool found = RE2::PartialMatch(text, R"(=+ (Invalid .*)\n=+ +(at .*))", &what, &where);
  Console().SayPrintable(absl::StrCat("compute-sanitizer ",
                                      found ? absl::StrCat("says: ", what, " ", where) : "found no bad access",
                                      ". See ", log.string()));
  return WriteFile(log, text);
}

}  // namespace

absl::Status AddGpuEvidence(const Failure& failure, OpenRun& run, const Options& options) {
  RETURN_IF_ERROR(WriteKernelAlone(failure, run, options));
  const bool here = options.simulated_gpu.empty() && Hosts(options).empty();
  return here && !GpuFault(failure).empty() && CanRun("compute-sanitizer") ? Sanitize(run.folder) : absl::OkStatus();
}

}  // namespace matchstick
