// Building CUDA kernels, and keeping them in the cache.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/cuda/library_function.h"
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

LoadedLibrary OpenNvrtc() {
  void* handle = nullptr;
  const char* chosen = std::getenv("MATCHSTICK_NVRTC");
  std::vector<std::string> names = {"libnvrtc.so.13", "libnvrtc.so.12"};
  for (const std::string& name : names) {
    if (chosen == nullptr && handle == nullptr) handle = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  }
  if (const std::lock_guard lock(suggestion_mutex); !Suggestion().empty()) names.insert(names.begin(), Suggestion());
  if (chosen != nullptr) names = {chosen};
  for (const std::string& name : names) {
    if (handle == nullptr) handle = dlopen(name.c_str(), RTLD_NOW);
  }
  if (handle == nullptr) {
    throw SetupError(
        absl::StrCat("Matchstick needs NVRTC for CUDA kernels, and cannot load it: ", dlerror(),
                     ". Install a CUDA build of PyTorch, or set MATCHSTICK_NVRTC to the path of libnvrtc.so."));
  }
  return {handle, "The NVRTC that was loaded has no ", ". Set MATCHSTICK_NVRTC to one of CUDA 12 or later."};
}

struct NvrtcProgram;

class Nvrtc {
 public:
  Nvrtc() {
    int major = 0, minor = 0, count = 0;
    get_version_(&major, &minor);
    version_ = absl::StrCat(major, ".", minor);
    count_architectures_(&count);
    architectures_.resize(count);
    get_architectures_(architectures_.data());
  }

  const std::string& version() const { return version_; }

  // The newest that it knows of those whose PTX this architecture can run.
  int NearestArchitecture(int architecture) const {
    int nearest = 0;
    for (const int known : architectures_) nearest = known <= architecture ? std::max(nearest, known) : nearest;
    if (nearest > 0) return nearest;
    throw SetupError(
        absl::StrCat("NVRTC ", version_, " cannot build for sm_", architecture, ", but only for sm_",
                     absl::StrJoin(architectures_, ", sm_"),
                     ". Set MATCHSTICK_NVRTC to a libnvrtc.so that knows this GPU, or use another backend."));
  }

  void Build(CudaModule& module, const std::vector<std::string>& flags) const {
    std::vector<const char*> words(flags.size());
    std::ranges::transform(flags, words.begin(), [](const std::string& flag) { return flag.c_str(); });
    NvrtcProgram* program = nullptr;
    create_(&program, module.source.c_str(), "kernels.cu", 0, nullptr, nullptr);
    const bool built = compile_(program, static_cast<int>(words.size()), words.data()) == 0;
    module.log = log_.Text(program);
    if (built) module.image = module.is_ptx ? ptx_.Text(program) : cubin_.Bytes(program);
    destroy_(&program);
    if (!built)
      throw SetupError(absl::StrCat("NVRTC ", version_,
                                    " could not build a kernel. Check that libnvrtc-builtins is beside it. It said:\n",
                                    module.log.substr(0, 4000)));
  }

 private:
  struct Output {
    std::string Bytes(NvrtcProgram* program) const {
      size_t count = 0;
      size(program, &count);
      std::string bytes(count, '\0');
      get(program, bytes.data());
      return bytes;
    }
    std::string Text(NvrtcProgram* program) const {
      const std::string bytes = Bytes(program);
      return bytes.substr(0, bytes.find('\0'));
    }

    LibraryFunction<NvrtcProgram*, size_t*> size;
    LibraryFunction<NvrtcProgram*, char*> get;
  };

  // The few functions of nvrtc.h that are used, so that building Matchstick needs no CUDA toolkit.
  const LoadedLibrary library_ = OpenNvrtc();
  const LibraryFunction<int*, int*> get_version_{library_, "nvrtcVersion"};
  const LibraryFunction<int*> count_architectures_{library_, "nvrtcGetNumSupportedArchs"};
  const LibraryFunction<int*> get_architectures_{library_, "nvrtcGetSupportedArchs"};
  const LibraryFunction<NvrtcProgram**, const char*, const char*, int, const char* const*, const char* const*> create_{
      library_, "nvrtcCreateProgram"};
  const LibraryFunction<NvrtcProgram*, int, const char* const*> compile_{library_, "nvrtcCompileProgram"};
  const LibraryFunction<NvrtcProgram**> destroy_{library_, "nvrtcDestroyProgram"};
  const Output log_{{library_, "nvrtcGetProgramLogSize"}, {library_, "nvrtcGetProgramLog"}};
  const Output cubin_{{library_, "nvrtcGetCUBINSize"}, {library_, "nvrtcGetCUBIN"}};
  const Output ptx_{{library_, "nvrtcGetPTXSize"}, {library_, "nvrtcGetPTX"}};

  std::string version_;
  std::vector<int> architectures_;
};

}  // namespace

void SuggestNvrtc(const std::string& path) {
  const std::lock_guard lock(suggestion_mutex);
  Suggestion() = path;
}

std::string CudaFile(const std::vector<const Launch*>& kernels) {
  std::string text = absl::StrCat("namespace kernels {\n\n", kCudaPrelude, "\n", kScalarsPrelude, "\n", kSpecialPrelude,
                                  "\n", kThreadsPrelude);
  for (const Launch* kernel : kernels) absl::StrAppend(&text, "\n", kernel->source);
  return text + "\n}  // namespace kernels\n";
}

std::vector<CudaModule> BuildCudaModules(const std::vector<const Launch*>& kernels, int architecture) {
  static const auto& nvrtc = *new Nvrtc();
  const int nearest = nvrtc.NearestArchitecture(architecture);
  const bool is_ptx = nearest != architecture;
  const std::vector<std::string> flags = {absl::StrCat("--gpu-architecture=", is_ptx ? "compute_" : "sm_", nearest),
                                          "--std=c++17", "--fmad=false", "--ptxas-options=-v",
                                          "--diag-suppress=177,550"};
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
    module.is_ptx = is_ptx;
    module.source = CudaFile(batches[i]);
    const std::string stem =
        KernelFolder() / Digest(absl::StrCat(nvrtc.version(), absl::StrJoin(flags, " "), module.source));
    const Path path = stem + (is_ptx ? ".ptx" : ".cubin");
    if (const std::optional<std::string> entry = ReadEntry(path)) {
      module.log = entry->substr(0, entry->find('\0'));
      module.image = entry->substr(module.log.size() + 1);
      return;
    }
    nvrtc.Build(module, flags);
    WriteWhole(stem + ".cu", module.source);
    WriteEntry(module.log + '\0' + module.image, {path});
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
