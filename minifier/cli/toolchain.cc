#include "minifier/cli/toolchain.h"

#include "absl/strings/str_cat.h"
#include "minifier/case/devices.h"
#include "nlohmann/json.hpp"
#include "support/document.h"

namespace matchstick {

void AddToolchain(OpenRun& run, const Options& options, Result& result) {
  if (run.capture.variants.empty()) return;
  const bool on_gpu = !GpusOf(run.capture.variants[0]).empty();
  Job job = FreshJob(options);
  job.script =
      absl::StrCat("from matchstick.record import toolchain\ntoolchain.show(gpu=", on_gpu ? "True" : "False", ")\n");
  job.mode = Job::Mode::kEager;
  const std::string output = run.sandbox.Run(job, Stop()).value_or(Outcome()).output;
  ReadJson(output.substr(output.rfind('\n') + 1), [&](const nlohmann::json& json) {
    json.get_to(result.toolchain);
  }).IgnoreError();
}

}  // namespace matchstick
