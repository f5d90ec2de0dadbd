#include "compiler/driver/dump.h"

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
    if (step.routine != nullptr) absl::StrAppend(&text, "run the routine for ", step.place, "\n");
    if (step.launch)
      absl::StrAppend(&text, step.routine != nullptr ? "  and on each tile " : "launch ", step.launch->name,
                      " on slots ", absl::StrJoin(step.launch->buffers, ", "), "\n");
    if (!step.target.empty()) absl::StrAppend(&text, "call ", step.place, "\n");
    if (!step.releases.empty()) absl::StrAppend(&text, "release slots ", absl::StrJoin(step.releases, ", "), "\n");
  }
  return text;
}

}  // namespace

void Dump::AddPass(const std::string& name, const std::function<std::string()>& text) {
  if (!folder.empty()) WriteWhole(folder / absl::StrCat(++passes, "-", name, ".txt"), text());
}

void Dump::AddOutcome(const Specialisation& compiled, int architecture) const {
  if (folder.empty()) return;
  WriteWhole(folder / "guards.txt", ToString(compiled.guards));
  WriteWhole(folder / "steps.txt", StepsText(compiled.plan));
  std::string fallbacks;
  for (const Fallback& fallback : compiled.fallbacks)
    absl::StrAppend(&fallbacks, fallback.op, fallback.place.empty() ? "" : " at ", fallback.place, ": ", fallback.why,
                    "\n");
  WriteWhole(folder / "fallbacks.txt", fallbacks);

  std::set<std::string> seen;
  std::vector<const Launch*> on_cpu, on_gpu;
  for (const Step& step : compiled.plan.steps) {
    if (step.launch && seen.insert(step.launch->name).second)
      (step.launch->on_gpu ? on_gpu : on_cpu).push_back(&*step.launch);
  }
  if (!on_cpu.empty()) WriteWhole(folder / "kernels.cc", CpuFile(on_cpu));
  if (on_gpu.empty()) return;
  if (architecture == 0) return WriteWhole(folder / "kernels.cu", CudaFile(on_gpu));
  int number = 0;
  for (const CudaModule& module : BuildCudaModules(on_gpu, architecture)) {
    const std::string stem = folder / absl::StrCat("kernels", ++number);
    WriteWhole(stem + ".cu", module.source);
    WriteWhole(stem + (module.is_ptx ? ".ptx" : ".cubin"), module.image);
    WriteWhole(stem + ".ptxas.txt", module.log);
  }
}

}  // namespace matchstick::compiler
