// Building CUDA kernels, and keeping them in the cache.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/codegen/preludes.h"
#include "compiler/codegen/store.h"
#include "compiler/errors.h"
#include "support/document.h"
#include "support/machine.h"

namespace matchstick::compiler {
namespace {

// NVRTC takes about as long to start on a module as to build a few kernels.
constexpr size_t kKernelsAModule = 8;

std::mutex suggestion_mutex;
std::string& Suggestion() {
  static auto& path = *new std::string();
  return path;
}

// The few functions of nvrtc.h that are used, so that building Matchstick needs no CUDA toolkit.
class Nvrtc {
 public:
  Nvrtc() {
    const char* chosen = std::getenv("MATCHSTICK_NVRTC");
    std::vector<std::string> names = {"libnvrtc.so.13", "libnvrtc.so.12"};
    for (const std::string& name : names) {
      if (chosen == nullptr && library_ == nullptr) library_ = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
    }
    if (const std::lock_guard lock(suggestion_mutex); !Suggestion().empty()) names.insert(names.begin(), Suggestion());
    if (chosen != nullptr) names = {chosen};
    for (const std::string& name : names) {
      if (library_ == nullptr) library_ = dlopen(name.c_str(), RTLD_NOW);
    }
    if (library_ == nullptr) {
      throw SetupError(
          absl::StrCat("Matchstick needs NVRTC for CUDA kernels, and cannot load it: ", dlerror(),
                       ". Install a CUDA build of PyTorch, or set MATCHSTICK_NVRTC to the path of libnvrtc.so."));
    }
    int major = 0, minor = 0, count = 0;
    Call("nvrtcVersion", &major, &minor);
    version_ = absl::StrCat(major, ".", minor);
    Call("nvrtcGetNumSupportedArchs", &count);
    architectures_.resize(count);
    Call("nvrtcGetSupportedArchs", architectures_.data());
  }

  const std::string& version() const { return version_; }

  void CheckArchitecture(int architecture) const {
    if (std::ranges::count(architectures_, architecture) > 0) return;
    throw SetupError(
        absl::StrCat("NVRTC ", version_, " cannot build for sm_", architecture, ", but only for sm_",
                     absl::StrJoin(architectures_, ", sm_"),
                     ". Set MATCHSTICK_NVRTC to a libnvrtc.so that knows this GPU, or use another backend."));
  }

  void Build(CudaModule& module, const std::vector<std::string>& flags) const {
    std::vector<const char*> words(flags.size());
    std::ranges::transform(flags, words.begin(), [](const std::string& flag) { return flag.c_str(); });
    void* program = nullptr;
    Call("nvrtcCreateProgram", &program, module.source.c_str(), "kernels.cu", 0, static_cast<void*>(nullptr),
         static_cast<void*>(nullptr));
    const bool built = Call("nvrtcCompileProgram", program, static_cast<int>(words.size()), words.data()) == 0;
    module.log =
        Fetch(program, "nvrtcGetProgramLog").c_str();  // NOLINT(readability-redundant-string-cstr): drops the NUL.
    if (built) module.cubin = Fetch(program, "nvrtcGetCUBIN");
    Call("nvrtcDestroyProgram", &program);
    if (!built)
      throw SetupError(absl::StrCat("NVRTC ", version_,
                                    " could not build a kernel. Check that libnvrtc-builtins is beside it. It said:\n",
                                    module.log.substr(0, 4000)));
  }

 private:
  template <typename... Arguments>
  int Call(const std::string& name, Arguments... arguments) const {
    void* function = dlsym(library_, name.c_str());
    if (function == nullptr)
      throw SetupError(absl::StrCat("The NVRTC that was loaded has no ", name,
                                    ". Set MATCHSTICK_NVRTC to one of CUDA 12 or later."));
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  std::string Fetch(void* program, const std::string& getter) const {
    size_t size = 0;
    Call(getter + "Size", program, &size);
    std::string bytes(size, '\0');
    Call(getter, program, bytes.data());
    return bytes;
  }

  void* library_ = nullptr;
  std::string version_;
  std::vector<int> architectures_;
};

}  // namespace

void SuggestNvrtc(const std::string& path) {
  const std::lock_guard lock(suggestion_mutex);
  Suggestion() = path;
}

std::string CudaFile(const std::vector<const Launch*>& kernels) {
  std::string text =
      absl::StrCat("namespace kernels {\n\n", kCudaPrelude, "\n", kScalarsPrelude, "\n", kThreadsPrelude);
  for (const Launch* kernel : kernels) absl::StrAppend(&text, "\n", kernel->source);
  return text + "\n}  // namespace kernels\n";
}

std::vector<CudaModule> BuildCudaModules(const std::vector<const Launch*>& kernels, int architecture) {
  static const auto& nvrtc = *new Nvrtc();
  nvrtc.CheckArchitecture(architecture);
  const std::vector<std::string> flags = {absl::StrCat("--gpu-architecture=sm_", architecture), "--std=c++17",
                                          "--fmad=false", "--ptxas-options=-v", "--diag-suppress=177,550"};
  std::set<std::string> seen;
  std::vector<std::vector<const Launch*>> batches;
  for (const Launch* kernel : kernels) {
    if (!seen.insert(kernel->name).second) continue;
    if (seen.size() % kKernelsAModule == 1) batches.emplace_back();
    batches.back().push_back(kernel);
  }

  std::vector<CudaModule> modules(batches.size());
  const auto build = [&](size_t i) {
    CudaModule& module = modules[i];
    for (const Launch* kernel : batches[i]) module.kernels.push_back(kernel->name);
    module.source = CudaFile(batches[i]);
    const std::string stem =
        KernelFolder() / Digest(absl::StrCat(nvrtc.version(), absl::StrJoin(flags, " "), module.source));
    if (const std::optional<std::string> entry = ReadEntry(stem + ".cubin")) {
      module.log = entry->substr(0, entry->find('\0'));
      module.cubin = entry->substr(module.log.size() + 1);
      return;
    }
    nvrtc.Build(module, flags);
    WriteWhole(stem + ".cu", module.source);
    WriteEntry(module.log + '\0' + module.cubin, {stem + ".cubin"});
  };
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::min<size_t>(AvailableCores(), modules.size()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < modules.size(); i = next++) build(i);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
  return modules;
}

}  // namespace matchstick::compiler
