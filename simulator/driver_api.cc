// The CUDA driver, as Triton and PyTorch call it. runtime_api.cc says how the signatures are written.
#include <dlfcn.h>

#include <fstream>
#include <iterator>

#include "simulator/device.h"

namespace matchstick {
namespace {

constexpr size_t kFirstContext = 16;

// Numbers of CUfunction_attribute.
constexpr int kThreadsAttribute = 0;
constexpr int kSharedAttribute = 1;
constexpr int kLocalAttribute = 3;
constexpr int kRegistersAttribute = 4;
constexpr int kDynamicAttribute = 8;

struct LoadedModule {
  std::map<std::string, KernelResources> resources;
  std::map<std::string, SimulatedKernel> kernels;
};

struct PhysicalMemory {
  int device;
  size_t bytes;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

CudaStatus cuInit() { return TheDevices().Start(); }

CudaStatus cuDriverGetVersion(int* version) {
  *version = 13000;
  return kCudaOk;
}

CudaStatus cuGetErrorString(int status, const char** text) {
  *text = "unknown error";
  for (const char* name : {"libcudart.so.13", "libcudart.so.12"}) {
    if (void* runtime = dlopen(name, RTLD_LAZY | RTLD_NOLOAD))
      *text = reinterpret_cast<const char* (*)(int)>(dlsym(runtime, "cudaGetErrorString"))(status);
  }
  return kCudaOk;
}

// NVRTC asks for the driver's private tables, and calls into them whatever it is told.
CudaStatus cuGetExportTable(const void** table) {
  static const auto& refusals = *new std::vector<CudaStatus (*)()>(64, [] { return kNotSupported; });
  *table = refusals.data();
  return kNotSupported;
}

CudaStatus cuDeviceGet(int* device, int index) {
  *device = index;
  return index < TheDevices().count() ? TheDevices().Start() : kInvalidDevice;
}

CudaStatus cuDeviceGetCount(int* count) {
  *count = TheDevices().count();
  return TheDevices().Start();
}

CudaStatus cuDeviceGetAttribute(int* value, int attribute) {
  *value = TheDevices().Attribute(attribute);
  return TheDevices().Start();
}

CudaStatus cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* active) {
  *flags = 0;
  *active = static_cast<int>(TheDevices().started());
  return kCudaOk;
}

CudaStatus cuDevicePrimaryCtxRetain(size_t* context, int device) {
  *context = kFirstContext + device;
  return TheDevices().Start();
}

CudaStatus cuCtxGetCurrent(size_t* context) {
  *context = kFirstContext + CurrentDevice();
  return kCudaOk;
}

CudaStatus cuCtxSetCurrent(size_t context) {
  if (context != 0) CurrentDevice() = static_cast<int>(context - kFirstContext);
  return kCudaOk;
}

CudaStatus cuCtxGetDevice(int* device) {
  *device = CurrentDevice();
  return kCudaOk;
}

CudaStatus cuCtxGetLimit(size_t* value) {
  *value = 0;
  return kCudaOk;
}

CudaStatus cuModuleLoadData(LoadedModule** module, const void* image) {
  *module = new LoadedModule{ReadCubin(CubinAt(image))};
  return TheDevices().Check();
}

CudaStatus cuModuleLoadDataEx(LoadedModule** module, const void* image) { return cuModuleLoadData(module, image); }

CudaStatus cuModuleLoad(LoadedModule** module, const char* path) {
  constexpr auto kFileNotFound = static_cast<CudaStatus>(301);
  std::ifstream file(path, std::ios::binary);
  if (!file) return kFileNotFound;
  *module = new LoadedModule{ReadCubin(std::string(std::istreambuf_iterator<char>(file), {}))};
  return TheDevices().Check();
}

CudaStatus cuModuleUnload(LoadedModule* module) {
  delete module;
  return kCudaOk;
}

CudaStatus cuModuleGetFunction(SimulatedKernel** kernel, LoadedModule* module, const char* name) {
  *kernel = &module->kernels.try_emplace(name, SimulatedKernel{name, module->resources[name]}).first->second;
  return TheDevices().Check();
}

CudaStatus cuFuncGetAttribute(int* value, int attribute, const SimulatedKernel* kernel) {
  const KernelResources& resources = kernel->resources;
  std::map<int, int> attributes = {
      {kThreadsAttribute, kernel->most_threads()},
      {kSharedAttribute, resources.shared_bytes},
      {kLocalAttribute, resources.local_bytes},
      {kRegistersAttribute, resources.registers},
      {kDynamicAttribute, kernel->most_dynamic_bytes.value_or(kPlainSharedBytes - resources.shared_bytes)}};
  *value = attributes[attribute];
  return TheDevices().Check();
}

CudaStatus cuFuncSetAttribute(SimulatedKernel* kernel, int attribute, int value) {
  if (attribute != kDynamicAttribute) return TheDevices().Check();
  if (value + kernel->resources.shared_bytes > TheDevices().model().shared_bytes - 1024) return kInvalidValue;
  kernel->most_dynamic_bytes = value;
  return TheDevices().Check();
}

CudaStatus cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) {
  *blocks = 1;
  return TheDevices().Check();
}

CudaStatus cuOccupancyMaxActiveClusters(int* clusters) { return cuOccupancyMaxActiveBlocksPerMultiprocessor(clusters); }

CudaStatus cuLaunchKernel(const SimulatedKernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes) {
  return TheDevices().Launch(*kernel, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes});
}

[[gnu::alias("cuLaunchKernel")]] decltype(cuLaunchKernel) cuLaunchCooperativeKernel;

// CUlaunchConfig begins as LaunchShape does.
CudaStatus cuLaunchKernelEx(const LaunchShape* shape, const SimulatedKernel* kernel) {
  return TheDevices().Launch(*kernel, *shape);
}

CudaStatus cuPointerGetAttribute(void** value, int /*attribute*/, void* address) {
  *value = address;  // All that is ever asked is its address on the device.
  return TheDevices().Holds(address) ? kCudaOk : kInvalidValue;
}

// The rest is for the allocator's expandable segments.
CudaStatus cuMemAddressReserve(void** address, size_t bytes) {
  *address = TheDevices().Map(bytes);
  return *address != nullptr ? TheDevices().Check() : kOutOfDeviceMemory;
}

CudaStatus cuMemAddressFree(void* address) {
  TheDevices().Free(address);
  return kCudaOk;
}

CudaStatus cuMemCreate(PhysicalMemory** memory, size_t bytes) {
  const CudaStatus status = TheDevices().Reserve(CurrentDevice(), bytes);
  if (status == kCudaOk) *memory = new PhysicalMemory{CurrentDevice(), bytes};
  return status;
}

CudaStatus cuMemRelease(PhysicalMemory* memory) {
  TheDevices().Release(memory->device, memory->bytes);
  delete memory;
  return kCudaOk;
}

CudaStatus cuMemGetAllocationGranularity(size_t* bytes) {
  *bytes = 2 << 20;
  return kCudaOk;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace matchstick
