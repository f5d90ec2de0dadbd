// The simulated GPUs of one process: their limits, their memory, and the faults that a test injects. No kernel is run.
#ifndef MATCHSTICK_SIMULATOR_DEVICE_H_
#define MATCHSTICK_SIMULATOR_DEVICE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "simulator/cubin.h"
#include "simulator/models.h"

namespace matchstick {

// The runtime and the driver give these the same numbers.
enum CudaStatus : int {
  kCudaOk = 0,
  kInvalidValue = 1,
  kOutOfDeviceMemory = 2,
  kCannotInitialize = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kIllegalAddress = 700,
  kLaunchOutOfResources = 701,
  kNotSupported = 801,
  kNotWhileCapturing = 900,
};

inline constexpr int kMostThreads = 1024;
inline constexpr int kRegisterFile = 65536;
inline constexpr int kPlainSharedBytes = 48 << 10;  // A kernel must opt in to more.

struct SimulatedKernel {
  // As many as its registers allow.
  int most_threads() const;

  std::string name;
  KernelResources resources;
  std::optional<int> most_dynamic_bytes;
};

struct LaunchShape {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
};

struct InjectedFault {
  static InjectedFault FromEnvironment();

  std::string kernel;  // Part of the name of those that fault.
  int64_t from = 1;    // They do from this launch on.
  int64_t lag = -1;    // The error shows this many launches later, or else at the next wait.
  int64_t replay = 0;  // This launch of a CUDA graph faults, whatever it holds.
  CudaStatus status = kIllegalAddress;
  bool blocking = false;
};

class Devices {
 public:
  Devices(const GpuModel& model, int count, InjectedFault fault);

  const GpuModel& model() const { return model_; }
  int count() const { return count_; }
  size_t total_bytes() const { return static_cast<size_t>(model_.mebibytes) << 20; }
  // By its number in CUdevice_attribute.
  int Attribute(int number) const;

  // CUDA does not survive a fork, so this fails in a fork of the process that first called it.
  CudaStatus Start();
  bool started() const;
  // Start, and then the fault that has shown, if any. No later call succeeds after one.
  CudaStatus Check();
  CudaStatus Wait();
  // It is allowed while another stream is captured. PyTorch does that for the first random op of a CUDA graph.
  CudaStatus WaitFor(void* stream);

  CudaStatus Reserve(int device, size_t bytes);
  void Release(int device, size_t bytes);
  size_t FreeBytes(int device);
  CudaStatus Allocate(int device, size_t bytes, void** address);
  void Free(void* address);
  // Address space that kernels may use, and that counts against no device. Null if there is none.
  void* Map(size_t bytes);
  bool Holds(void* address);

  // One of a library's own kernels.
  CudaStatus Launch();
  CudaStatus Launch(const SimulatedKernel& kernel, const LaunchShape& shape);
  bool has_launched();

  // A graph is a number, which is never 0.
  void BeginCapture(void* stream);
  size_t CaptureOf(void* stream);
  size_t EndCapture();
  CudaStatus LaunchGraph(size_t graph);

 private:
  CudaStatus Enqueue(bool suspect, bool doomed);

  const GpuModel model_;
  const int count_;
  const InjectedFault fault_;
  std::atomic<int> owner_ = 0;
  std::atomic<CudaStatus> sticky_ = kCudaOk;
  std::recursive_mutex mutex_;
  std::map<int, size_t> used_;
  std::map<void*, std::pair<int, size_t>> blocks_;  // With the device and the size of each.
  bool launched_ = false;
  bool pending_ = false;
  int64_t lag_ = -1;
  int64_t hits_ = 0;
  int64_t replays_ = 0;
  std::optional<void*> capturing_;
  std::vector<bool> suspect_graphs_ = {false};  // Whether each holds a kernel that faults.
};

// Those that the variables describe.
Devices& TheDevices();
// Of this thread.
int& CurrentDevice();
// Stands for an object that needs no state.
void* NewHandle();

}  // namespace matchstick

#endif  // MATCHSTICK_SIMULATOR_DEVICE_H_
