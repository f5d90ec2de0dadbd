// Loading and launching kernels through the CUDA driver.
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "compiler/codegen/cuda/library_function.h"
#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/errors.h"
#include "support/machine.h"

namespace matchstick::compiler {
namespace {

// Of CUdevice_attribute.
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

// The driver's handles, which must not be mistaken for each other.
struct CuContext;
struct CuModule;
struct CuFunction;
struct CuStream;

LoadedLibrary OpenDriver() {
  void* handle = dlopen(GetEnv("MATCHSTICK_CUDA_DRIVER", "libcuda.so.1").c_str(), RTLD_NOW);
  if (handle == nullptr) {
    throw SetupError(absl::StrCat("Matchstick cannot load the CUDA driver: ", dlerror(),
                                  ". Install NVIDIA's driver, or keep the tensors on the CPU."));
  }
  return {handle, "The CUDA driver has no ", ". Install one for CUDA 12 or later."};
}

class Driver {
 public:
  static Driver& Get() {
    static auto& driver = *new Driver();
    return driver;
  }

  // Such as 90.
  int Architecture(int index) const {
    int major = 0, minor = 0;
    Call(get_attribute_, &major, kCapabilityMajor, Handle(index));
    Call(get_attribute_, &minor, kCapabilityMinor, Handle(index));
    return 10 * major + minor;
  }

  void* Function(int index, const std::string& name) {
    const std::lock_guard lock(mutex_);
    return functions_[{index, name}];
  }

  void Load(int index, const std::vector<CudaModule>& modules) {
    CuContext* before = Enter(index);
    for (const CudaModule& module : modules) {
      CuModule* loaded = nullptr;
      Call(load_module_, &loaded, module.image.c_str());
      const std::lock_guard lock(mutex_);
      for (const std::string& name : module.kernels)
        Call(get_function_, &functions_[{index, name}], loaded, name.c_str());
    }
    if (before != nullptr) Call(set_context_, before);
  }

  void Start(int index, const Launch& launch, unsigned blocks, void* stream, void** arguments) {
    Enter(index);
    Check(launch_(static_cast<CuFunction*>(launch.function), blocks, 1, 1, launch.threads, 1, 1, 0,
                  static_cast<CuStream*>(stream), arguments, nullptr),
          launch.name.c_str());
  }

 private:
  Driver() { Call(init_, 0); }

  template <typename... Parameters>
  void Call(const LibraryFunction<Parameters...>& function, std::type_identity_t<Parameters>... arguments) const {
    Check(function(arguments...), function.name());
  }

  void Check(int result, const char* what) const {
    if (result == 0) return;
    const char* text = nullptr;
    get_error_(result, &text);
    throw SetupError(absl::StrCat("CUDA error: ", text != nullptr ? text : "unknown error", ", in ", what,
                                  ". If an earlier kernel is at fault, CUDA_LAUNCH_BLOCKING=1 will show which; else "
                                  "check the driver with nvidia-smi."));
  }

  int Handle(int index) const {
    int device = 0;
    Call(get_device_, &device, index);
    return device;
  }

  // Makes current the device's primary context, which is the one that PyTorch uses. Returns the one that was.
  CuContext* Enter(int index) {
    CuContext* current = nullptr;
    Call(get_context_, &current);
    const std::lock_guard lock(mutex_);
    CuContext*& primary = contexts_[index];
    if (primary == nullptr) Call(retain_context_, &primary, Handle(index));
    if (current != primary) Call(set_context_, primary);
    return current;
  }

  // The few functions of cuda.h that are used, so that building Matchstick needs no CUDA toolkit.
  const LoadedLibrary library_ = OpenDriver();
  const LibraryFunction<unsigned> init_{library_, "cuInit"};
  const LibraryFunction<int, const char**> get_error_{library_, "cuGetErrorString"};
  const LibraryFunction<int*, int> get_device_{library_, "cuDeviceGet"};
  const LibraryFunction<int*, int, int> get_attribute_{library_, "cuDeviceGetAttribute"};
  const LibraryFunction<CuContext**, int> retain_context_{library_, "cuDevicePrimaryCtxRetain"};
  const LibraryFunction<CuContext**> get_context_{library_, "cuCtxGetCurrent"};
  const LibraryFunction<CuContext*> set_context_{library_, "cuCtxSetCurrent"};
  const LibraryFunction<CuModule**, const void*> load_module_{library_, "cuModuleLoadData"};
  const LibraryFunction<CuFunction**, CuModule*, const char*> get_function_{library_, "cuModuleGetFunction"};
  const LibraryFunction<CuFunction*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CuStream*,
                        void**, void**>
      launch_{library_, "cuLaunchKernel"};

  std::mutex mutex_;
  std::map<int, CuContext*> contexts_;
  std::map<std::pair<int, std::string>, CuFunction*> functions_;
};

int IndexOf(const Launch& launch) { return std::max(launch.device.index, 0); }

}  // namespace

void LoadCudaKernels(const std::vector<Launch*>& launches) {
  std::map<int, std::vector<const Launch*>> missing;
  for (const Launch* launch : launches) {
    if (Driver::Get().Function(IndexOf(*launch), launch->name) == nullptr) missing[IndexOf(*launch)].push_back(launch);
  }
  for (const auto& [index, kernels] : missing)
    Driver::Get().Load(index, BuildCudaModules(kernels, Driver::Get().Architecture(index)));
  for (Launch* launch : launches) launch->function = Driver::Get().Function(IndexOf(*launch), launch->name);
}

void LaunchOnGpu(const Launch& launch, int64_t blocks, std::span<void* const> buffers, std::span<const int64_t> sizes,
                 void* stream) {
  if (blocks > INT32_MAX)
    throw SetupError(
        absl::StrCat(launch.name, " needs ", blocks, " blocks, more than CUDA allows. Work on the tensor in pieces."));
  const absl::InlinedVector<int32_t, 8> narrow(sizes.begin(), sizes.end());
  absl::InlinedVector<const void*, 32> arguments;
  for (void* const& buffer : buffers) arguments.push_back(&buffer);
  for (size_t i = 0; i < sizes.size(); ++i)
    arguments.push_back(launch.narrow ? static_cast<const void*>(&narrow[i]) : &sizes[i]);
  Driver::Get().Start(IndexOf(launch), launch, blocks, stream, const_cast<void**>(arguments.data()));
}

}  // namespace matchstick::compiler
