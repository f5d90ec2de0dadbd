#include "compiler/driver/dump.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/cpu/toolchain.h"
#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/codegen/store.h"

namespace matchstick::compiler {
namespace {

std::string StepsText(const Plan& plan) {
  std::string text;
  for (const Step& step : plan.steps) {
    for (const Allocation& allocation : step.allocations) {
      absl::StrAppend(&text, "allocate slot ", allocation.slot, ": ", ToString(Fake::Of(allocation.tensor)),
                      allocation.donor >= 0 ? absl::StrCat(", over slot ", allocation.donor) : "", "\n");
    }
    if (step.launch)
      absl::StrAppend(&text, "launch ", step.launch->name, " on slots ", absl::StrJoin(step.launch->buffers, ", "),
                      "\n");
    if (!step.target.empty()) absl::StrAppend(&text, "call ", step.place, "\n");
    if (!step.releases.empty()) absl::StrAppend(&text, "release slots ", absl::StrJoin(step.releases, ", "), "\n");
  }
  return text;
}

}  // namespace

Dump::Dump(std::filesystem::path folder) : folder_(std::move(folder)) {
  if (!folder_.empty()) std::filesystem::create_directories(folder_);
}

void Dump::AddPass(const std::string& name, const std::function<std::string()>& text) {
  if (!folder_.empty()) WriteWhole(folder_ / absl::StrCat(++passes_, "-", name, ".txt"), text());
}

void Dump::AddOutcome(const Specialisation& compiled, int architecture) const {
  if (folder_.empty()) return;
  WriteWhole(folder_ / "guards.txt", ToString(compiled.guards));
  WriteWhole(folder_ / "steps.txt", StepsText(compiled.plan));
  std::string fallbacks;
  for (const Fallback& fallback : compiled.fallbacks)
    absl::StrAppend(&fallbacks, fallback.op, fallback.place.empty() ? "" : " at ", fallback.place, ": ", fallback.why,
                    "\n");
  WriteWhole(folder_ / "fallbacks.txt", fallbacks);

  std::set<std::string> seen;
  std::vector<const Launch*> on_cpu, on_gpu;
  for (const Step& step : compiled.plan.steps) {
    if (step.launch && seen.insert(step.launch->name).second)
      (step.launch->on_gpu ? on_gpu : on_cpu).push_back(&*step.launch);
  }
  if (!on_cpu.empty()) WriteWhole(folder_ / "kernels.cc", CpuFile(on_cpu));
  if (!on_gpu.empty() && architecture == 0) WriteWhole(folder_ / "kernels.cu", CudaFile(on_gpu));
  int number = 0;
  for (const CudaModule& module :
       architecture != 0 ? BuildCudaModules(on_gpu, architecture) : std::vector<CudaModule>()) {
    const std::string stem = folder_ / absl::StrCat("kernels", ++number);
    WriteWhole(stem + ".cu", module.source);
    WriteWhole(stem + ".cubin", module.cubin);
    WriteWhole(stem + ".ptxas.txt", module.log);
  }
}

}  // namespace matchstick::compiler
