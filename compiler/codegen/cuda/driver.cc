// Loading and launching kernels through the CUDA driver.
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/errors.h"
#include "support/machine.h"

namespace matchstick::compiler {
namespace {

// Of CUdevice_attribute.
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

// The few functions of cuda.h that are used, so that building Matchstick needs no CUDA toolkit.
class Driver {
 public:
  static Driver& Get() {
    static auto& driver = *new Driver();
    return driver;
  }

  template <typename... Arguments>
  void Call(const char* name, Arguments... arguments) const {
    Check(reinterpret_cast<int (*)(Arguments...)>(Find(name))(arguments...), name);
  }

  void Check(int result, const std::string& what) const {
    if (result == 0) return;
    const char* text = nullptr;
    reinterpret_cast<int (*)(int, const char**)>(Find("cuGetErrorString"))(result, &text);
    throw SetupError(absl::StrCat("CUDA error: ", text != nullptr ? text : "unknown error", ", in ", what,
                                  ". If an earlier kernel is at fault, CUDA_LAUNCH_BLOCKING=1 will show which; else "
                                  "check the driver with nvidia-smi."));
  }

  int Handle(int index) const {
    int device = 0;
    Call("cuDeviceGet", &device, index);
    return device;
  }

  // Makes current the device's primary context, which is the one that PyTorch uses.
  void Enter(int index) {
    void* current = nullptr;
    Check(get_context_(&current), "cuCtxGetCurrent");
    const std::lock_guard lock(mutex_);
    void*& primary = contexts_[index];
    if (primary == nullptr) Call("cuDevicePrimaryCtxRetain", &primary, Handle(index));
    if (current != primary) Call("cuCtxSetCurrent", primary);
  }

  void* Function(int index, const std::string& name) {
    const std::lock_guard lock(mutex_);
    return functions_[{index, name}];
  }

  void Load(int index, const CudaModule& module) {
    void* loaded = nullptr;
    Call("cuModuleLoadData", &loaded, module.cubin.data());
    const std::lock_guard lock(mutex_);
    for (const std::string& name : module.kernels)
      Call("cuModuleGetFunction", &functions_[{index, name}], loaded, name.c_str());
  }

  using LaunchKernel = int (*)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                               void**, void**);
  LaunchKernel launch = nullptr;

 private:
  Driver() {
    library_ = dlopen(GetEnv("MATCHSTICK_CUDA_DRIVER", "libcuda.so.1").c_str(), RTLD_NOW);
    if (library_ == nullptr) {
      throw SetupError(absl::StrCat("Matchstick cannot load the CUDA driver: ", dlerror(),
                                    ". Install NVIDIA's driver, or keep the tensors on the CPU."));
    }
    Call("cuInit", 0U);
    launch = reinterpret_cast<LaunchKernel>(Find("cuLaunchKernel"));
    get_context_ = reinterpret_cast<int (*)(void**)>(Find("cuCtxGetCurrent"));
  }

  void* Find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr)
      throw SetupError(absl::StrCat("The CUDA driver has no ", name, ". Install one for CUDA 12 or later."));
    return function;
  }

  void* library_ = nullptr;
  int (*get_context_)(void**) = nullptr;
  std::mutex mutex_;
  std::map<int, void*> contexts_;
  std::map<std::pair<int, std::string>, void*> functions_;
};

int IndexOf(const Launch& launch) { return std::max(launch.device.index, 0); }

}  // namespace

void LoadCudaKernels(const std::vector<Launch*>& launches) {
  std::map<int, std::vector<const Launch*>> missing;
  for (const Launch* launch : launches) {
    if (Driver::Get().Function(IndexOf(*launch), launch->name) == nullptr) missing[IndexOf(*launch)].push_back(launch);
  }
  for (const auto& [index, kernels] : missing) {
    Driver& driver = Driver::Get();
    int major = 0, minor = 0;
    driver.Call("cuDeviceGetAttribute", &major, kCapabilityMajor, driver.Handle(index));
    driver.Call("cuDeviceGetAttribute", &minor, kCapabilityMinor, driver.Handle(index));
    const std::vector<CudaModule> modules = BuildCudaModules(kernels, 10 * major + minor);
    void* before = nullptr;
    driver.Call("cuCtxGetCurrent", &before);
    driver.Enter(index);
    for (const CudaModule& module : modules) driver.Load(index, module);
    if (before != nullptr) driver.Call("cuCtxSetCurrent", before);
  }
  for (Launch* launch : launches) launch->function = Driver::Get().Function(IndexOf(*launch), launch->name);
}

void LaunchOnGpu(const Launch& launch, int64_t blocks, std::span<void* const> buffers, std::span<const int64_t> sizes,
                 void* stream) {
  if (blocks > INT32_MAX)
    throw SetupError(
        absl::StrCat(launch.name, " needs ", blocks, " blocks, more than CUDA allows. Work on the tensor in pieces."));
  Driver& driver = Driver::Get();
  driver.Enter(IndexOf(launch));
  const absl::InlinedVector<int32_t, 8> narrow(sizes.begin(), sizes.end());
  absl::InlinedVector<const void*, 32> arguments;
  for (void* const& buffer : buffers) arguments.push_back(&buffer);
  for (size_t i = 0; i < sizes.size(); ++i)
    arguments.push_back(launch.narrow ? static_cast<const void*>(&narrow[i]) : &sizes[i]);
  const int result = driver.launch(launch.function, blocks, 1, 1, launch.threads, 1, 1, 0, stream,
                                   const_cast<void**>(arguments.data()), nullptr);
  if (result != 0) driver.Check(result, launch.name);
}

}  // namespace matchstick::compiler
