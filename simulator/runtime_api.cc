// The CUDA runtime, as PyTorch calls it. Only the ABI matters, so the toolkit's headers are not needed: a handle of any
// kind is a pointer or a number of that size, and parameters at the end that are not used are left out.
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <utility>

#include "simulator/device.h"
#include "simulator/pinned.h"

namespace matchstick {
namespace {

// No value is computed anyway, and copying a model's weights would only fill the host's memory.
constexpr size_t kLargestCopy = 64 << 20;
constexpr int kDeviceToHost = 2;

thread_local CudaStatus last_error = kCudaOk;
std::atomic<void (*)()> on_read = nullptr;

CudaStatus Noted(CudaStatus status) { return status == kCudaOk ? status : last_error = status; }

// The offset of each field in cudaDeviceProp of CUDA 12 and of CUDA 13, and the attribute that it repeats.
struct PropertyField {
  std::array<size_t, 2> offsets;
  int attribute;
};

constexpr std::array<size_t, 2> kPropertiesBytes = {1032, 1008};
constexpr size_t kUuidOffset = 256;
constexpr size_t kMemoryOffset = 288;
constexpr auto kPropertyFields = std::to_array<PropertyField>({
    {{296, 296}, 8},  {{304, 304}, 12}, {{308, 308}, 10}, {{320, 320}, 1},   {{324, 324}, 2},  {{328, 328}, 3},
    {{332, 332}, 4},  {{336, 336}, 5},  {{340, 340}, 6},  {{344, 344}, 7},   {{352, 352}, 9},  {{360, 360}, 75},
    {{388, 384}, 16}, {{604, 588}, 41}, {{612, 592}, 37}, {{616, 596}, 38},  {{624, 604}, 39}, {{640, 624}, 81},
    {{648, 632}, 82}, {{688, 668}, 95}, {{696, 672}, 97}, {{712, 688}, 106},
});

CudaStatus WriteProperties(char* properties, int device, size_t layout) {
  Devices& devices = TheDevices();
  const size_t total = devices.total_bytes();
  std::memset(properties, 0, kPropertiesBytes.at(layout));
  std::snprintf(properties, kUuidOffset, "%s", devices.model().name);
  properties[kUuidOffset] = static_cast<char>(device);
  std::memcpy(properties + kMemoryOffset, &total, sizeof(total));
  for (const PropertyField& field : kPropertyFields) {
    const int value = devices.Attribute(field.attribute);
    std::memcpy(properties + field.offsets.at(layout), &value, sizeof(value));
  }
  return Noted(device < devices.count() ? devices.Start() : kInvalidDevice);
}

CudaStatus CopyBytes(CudaStatus status, void* to, const void* from, size_t bytes, int direction) {
  if (status != kCudaOk) return Noted(status);
  if (bytes > 0 && bytes <= kLargestCopy) std::memmove(to, from, bytes);
  const auto tell = on_read.load();
  if (tell != nullptr && direction == kDeviceToHost && bytes <= sizeof(double) && TheDevices().has_launched()) tell();
  return kCudaOk;
}

template <typename Value>
CudaStatus Giving(Value* result, std::type_identity_t<Value> value) {
  if (result != nullptr) *result = value;
  return Noted(TheDevices().Check());
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {

// `tell` is called whenever the host reads a single number that a kernel might have computed.
void matchstick_on_gpu_read(void (*tell)()) { on_read = tell; }

CudaStatus matchstick_check() { return Noted(TheDevices().Check()); }
CudaStatus matchstick_wait() { return Noted(TheDevices().Wait()); }
CudaStatus matchstick_launch() { return Noted(TheDevices().Launch()); }
CudaStatus matchstick_create(void** handle) { return Giving(handle, NewHandle()); }
CudaStatus matchstick_succeed() { return kCudaOk; }

#include "simulator/idle_functions.inc"

CudaStatus cudaPeekAtLastError() {
  const CudaStatus sticky = TheDevices().started() && TheDevices().count() > 0 ? TheDevices().Check() : kCudaOk;
  return sticky != kCudaOk ? sticky : last_error;
}

CudaStatus cudaGetLastError() {
  const CudaStatus status = cudaPeekAtLastError();
  last_error = kCudaOk;
  return status;
}

CudaStatus cudaDriverGetVersion(int* version) {
  *version = 13000;
  return kCudaOk;
}

CudaStatus cudaGetDeviceCount(int* count) {
  const CudaStatus status = TheDevices().Start();
  *count = status == kCudaOk ? TheDevices().count() : 0;
  return Noted(status);
}

CudaStatus cudaGetDevice(int* device) {
  *device = CurrentDevice();
  return Noted(TheDevices().Start());
}

CudaStatus cudaSetDevice(int device) {
  if (device < 0 || device >= TheDevices().count()) return Noted(kInvalidDevice);
  CurrentDevice() = device;
  return Noted(TheDevices().Start());
}

CudaStatus cudaDeviceGetAttribute(int* value, int attribute) {
  *value = TheDevices().Attribute(attribute);
  return Noted(TheDevices().Start());
}

CudaStatus cudaGetDeviceProperties_v2(char* properties, int device) { return WriteProperties(properties, device, 0); }
CudaStatus cudaGetDeviceProperties(char* properties, int device) { return WriteProperties(properties, device, 1); }
CudaStatus cudaDeviceCanAccessPeer(int* can) { return Giving(can, 1); }

CudaStatus cudaDeviceGetPCIBusId(char* id, int size, int device) {
  std::snprintf(id, size, "0000:%02x:00.0", device);
  return matchstick_check();
}

CudaStatus cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  Giving(least, 0);
  return Giving(greatest, -5);
}

CudaStatus cudaStreamGetPriority(void* /*stream*/, int* priority) { return Giving(priority, 0); }
// Every choice of an autotuner takes this long, so it keeps its first.
CudaStatus cudaEventElapsedTime(float* milliseconds) { return Giving(milliseconds, 1); }

CudaStatus cudaMalloc(void** address, size_t bytes) {
  return Noted(TheDevices().Allocate(CurrentDevice(), bytes, address));
}

CudaStatus cudaFree(void* address) {
  if (TheDevices().Start() == kCudaOk) TheDevices().Free(address);
  return matchstick_check();
}

CudaStatus cudaMallocAsync(void** address, size_t bytes) { return cudaMalloc(address, bytes); }
CudaStatus cudaFreeAsync(void* address) { return cudaFree(address); }

CudaStatus cudaMemGetInfo(size_t* free, size_t* total) {
  *total = TheDevices().total_bytes();
  return Giving(free, TheDevices().FreeBytes(CurrentDevice()));
}

CudaStatus cudaHostAlloc(void** address, size_t bytes) {
  *address = TheDevices().Map(bytes);
  ThePinned().Add(*address, bytes);
  return kCudaOk;
}

CudaStatus cudaHostGetDevicePointer(void** device, void* host) { return Giving(device, host); }

CudaStatus cudaFreeHost(void* address) {
  ThePinned().Remove(address);
  return cudaFree(address);
}

// The kind of memory and its device. All but pinned memory counts as unknown to CUDA.
CudaStatus cudaPointerGetAttributes(std::array<int, 2>* attributes, const void* address) {
  return Giving(attributes, std::array{ThePinned().Holds(address) ? 1 : 0, 0});
}

CudaStatus cudaMemcpy(void* to, const void* from, size_t bytes, int direction) {
  return CopyBytes(TheDevices().Wait(), to, from, bytes, direction);
}

CudaStatus cudaMemcpyAsync(void* to, const void* from, size_t bytes, int direction) {
  return CopyBytes(TheDevices().Check(), to, from, bytes, direction);
}

CudaStatus cudaMemsetAsync(void* address, int value, size_t bytes) {
  if (bytes > 0 && bytes <= kLargestCopy) std::memset(address, value, bytes);
  return matchstick_check();
}

CudaStatus cudaMemset(void* address, int value, size_t bytes) { return cudaMemsetAsync(address, value, bytes); }

// PyTorch's own kernels are not read, so each is taken to be a small one.
CudaStatus cudaFuncGetAttributes(int* attributes) {
  const int version = 10 * TheDevices().model().major;
  const std::array<int, 16> fields = {0, 0, 0, 0, 0, 0, kMostThreads, KernelResources().registers, version, version};
  std::memcpy(attributes, fields.data(), sizeof(fields));
  return matchstick_check();
}

CudaStatus cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return Giving(blocks, 2); }

CudaStatus cudaStreamSynchronize(void* stream) { return Noted(TheDevices().WaitFor(stream)); }

CudaStatus cudaStreamBeginCapture(void* stream) {
  TheDevices().BeginCapture(stream);
  return matchstick_check();
}

CudaStatus cudaStreamEndCapture(void* /*stream*/, size_t* graph) { return Giving(graph, TheDevices().EndCapture()); }

CudaStatus cudaStreamIsCapturing(void* stream, int* status) {
  return Giving(status, static_cast<int>(TheDevices().CaptureOf(stream) != 0));
}

CudaStatus cudaStreamGetCaptureInfo_v2(void* stream, int* status, size_t* id, size_t* graph, void* /*nodes*/,
                                       size_t* count) {
  Giving(id, TheDevices().CaptureOf(stream));
  Giving(graph, TheDevices().CaptureOf(stream));
  Giving(count, 0);
  return cudaStreamIsCapturing(stream, status);
}

CudaStatus cudaStreamGetCaptureInfo(void* stream, int* status, size_t* id, size_t* graph, void* nodes, void* /*edges*/,
                                    size_t* count) {
  return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
}

// PyTorch warns of a graph that has none.
CudaStatus cudaGraphGetNodes(size_t /*graph*/, void* /*nodes*/, size_t* count) { return Giving(count, 1); }
CudaStatus cudaGraphInstantiate(size_t* executable, size_t graph) { return Giving(executable, graph); }
CudaStatus cudaGraphInstantiateWithFlags(size_t* executable, size_t graph) { return Giving(executable, graph); }
CudaStatus cudaGraphLaunch(size_t graph) { return Noted(TheDevices().LaunchGraph(graph)); }

CudaStatus cudaLaunchHostFunc(void* /*stream*/, void (*function)(void*), void* argument) {
  function(argument);
  return matchstick_check();
}

CudaStatus cudaGetDriverEntryPoint(const char* name, void** function, uint64_t /*flags*/, int* result) {
  void* found = dlsym(RTLD_DEFAULT, name);
  *function = found != nullptr ? found : reinterpret_cast<void*>(+[] { return kNotSupported; });
  if (result != nullptr) *result = 0;
  return kCudaOk;
}

CudaStatus cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/, uint64_t flags,
                                            int* result) {
  return cudaGetDriverEntryPoint(name, function, flags, result);
}

CudaStatus cuGetProcAddress_v2(const char* name, void** function, int /*version*/, uint64_t flags, int* result) {
  return cudaGetDriverEntryPoint(name, function, flags, result);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

}  // namespace matchstick
