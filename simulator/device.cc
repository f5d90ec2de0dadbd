#include "simulator/device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

namespace matchstick {
namespace {

constexpr int kNoOwner = -1;
constexpr std::array<unsigned, 3> kLargestGrid = {INT32_MAX, 65535, 65535};
constexpr std::array<unsigned, 3> kLargestBlock = {kMostThreads, kMostThreads, 64};

// CUDA stops at the first name that it does not know.
int VisibleCount() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return InstalledGpus();
  int count = 0;
  for (char* end = nullptr;; visible = end + 1) {
    const int64_t index = std::strtol(visible, &end, 10);
    if (end == visible || index < 0 || index >= InstalledGpus()) return count;
    ++count;
    if (*end != ',') return count;
  }
}

}  // namespace

int SimulatedKernel::most_threads() const {
  // Registers are handed out by the warp, 8 a thread at a time, from four equal parts of the file.
  const int of_warp = (std::max(resources.registers, 1) + 7) / 8 * 8 * 32;
  return std::min(kRegisterFile / 4 / of_warp * 4 * 32, kMostThreads);
}

InjectedFault InjectedFault::FromEnvironment() {
  const char* kernel = std::getenv("MATCHSTICK_FAULT_KERNEL");
  return {.kernel = kernel != nullptr ? kernel : "",
          .from = NumberIn("MATCHSTICK_FAULT_FROM", 1),
          .lag = NumberIn("MATCHSTICK_FAULT_LAG", -1),
          .replay = NumberIn("MATCHSTICK_FAULT_REPLAY", 0),
          .status = static_cast<CudaStatus>(NumberIn("MATCHSTICK_FAULT_STATUS", kIllegalAddress)),
          .blocking = NumberIn("CUDA_LAUNCH_BLOCKING", 0) != 0};
}

Devices::Devices(const GpuModel& model, int count, InjectedFault fault)
    : model_(model), count_(count), fault_(std::move(fault)) {}

int Devices::Attribute(int number) const {
  const int hopper = static_cast<int>(model_.major >= 9);
  const std::map<int, int> attributes = {
      {1, kMostThreads},
      {2, kLargestBlock[0]},
      {3, kLargestBlock[1]},
      {4, kLargestBlock[2]},
      {5, kLargestGrid[0]},
      {6, kLargestGrid[1]},
      {7, kLargestGrid[2]},
      {8, kPlainSharedBytes},
      {9, 65536},  // Constant memory.
      {10, 32},    // The warp.
      {12, kRegisterFile},
      {13, model_.kilohertz},
      {16, model_.multiprocessors},
      {36, model_.memory_kilohertz},
      {37, model_.bus_bits},
      {38, model_.l2_bytes},
      {39, 2048},  // Threads on a multiprocessor.
      {41, 1},     // Unified addressing.
      {75, model_.major},
      {81, model_.shared_bytes},
      {82, kRegisterFile},
      {95, 1},  // Cooperative launches.
      {97, model_.shared_bytes - 1024},
      {102, 1},       // Virtual memory.
      {106, 32},      // Blocks on a multiprocessor.
      {120, hopper},  // Clusters.
      {127, hopper},  // Tensor maps.
  };
  return attributes.contains(number) ? attributes.at(number) : 0;
}

CudaStatus Devices::Start() {
  int owner = 0;
  if (!owner_.compare_exchange_strong(owner, getpid()) && owner != getpid()) return kCannotInitialize;
  return count_ > 0 ? kCudaOk : kNoDevice;
}

bool Devices::started() const { return owner_ == getpid(); }

CudaStatus Devices::Check() {
  const CudaStatus status = Start();
  return status != kCudaOk ? status : sticky_.load();
}

CudaStatus Devices::Wait() {
  if (const CudaStatus status = Check(); status != kCudaOk) return status;
  const std::lock_guard lock(mutex_);
  if (pending_) return sticky_ = fault_.status;
  return capturing_ ? kNotWhileCapturing : kCudaOk;
}

CudaStatus Devices::WaitFor(void* stream) {
  const CudaStatus status = Wait();
  return status == kNotWhileCapturing && CaptureOf(stream) == 0 ? kCudaOk : status;
}

CudaStatus Devices::Reserve(int device, size_t bytes) {
  if (const CudaStatus status = Check(); status != kCudaOk) return status;
  const std::lock_guard lock(mutex_);
  if (bytes > FreeBytes(device)) return kOutOfDeviceMemory;
  used_[device] += bytes;
  return kCudaOk;
}

void Devices::Release(int device, size_t bytes) {
  const std::lock_guard lock(mutex_);
  used_[device] -= bytes;
}

size_t Devices::FreeBytes(int device) {
  const std::lock_guard lock(mutex_);
  return total_bytes() - used_[device];
}

CudaStatus Devices::Allocate(int device, size_t bytes, void** address) {
  *address = nullptr;
  if (const CudaStatus status = Reserve(device, bytes); status != kCudaOk || bytes == 0) return status;
  const std::lock_guard lock(mutex_);
  *address = Map(bytes);
  if (*address == nullptr) {
    Release(device, bytes);
    return kOutOfDeviceMemory;
  }
  blocks_[*address].first = device;
  return kCudaOk;
}

void Devices::Free(void* address) {
  const std::lock_guard lock(mutex_);
  if (const auto block = blocks_.extract(address)) {
    munmap(address, block.mapped().second);
    if (block.mapped().first != kNoOwner) Release(block.mapped().first, block.mapped().second);
  }
}

void* Devices::Map(size_t bytes) {
  // It takes memory only where it is written. A private mapping would count against the host's limit.
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) return nullptr;
  const std::lock_guard lock(mutex_);
  blocks_[address] = {kNoOwner, bytes};
  return address;
}

bool Devices::Holds(void* address) {
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return false;
  const auto& [start, block] = *std::prev(after);
  return address < static_cast<char*>(start) + block.second;
}

CudaStatus Devices::Enqueue(bool suspect, bool doomed) {
  if (const CudaStatus status = Check(); status != kCudaOk) return status;
  const std::lock_guard lock(mutex_);
  launched_ = true;
  if (capturing_) {
    suspect_graphs_.back() = suspect_graphs_.back() || suspect;
    return kCudaOk;
  }
  if (pending_ && lag_-- == 0) return Wait();
  if (!pending_ && (doomed || (suspect && ++hits_ >= fault_.from))) {
    pending_ = true;
    lag_ = fault_.lag;
  }
  return fault_.blocking ? Wait() : kCudaOk;
}

CudaStatus Devices::Launch() { return Enqueue(/*suspect=*/false, /*doomed=*/false); }

CudaStatus Devices::Launch(const SimulatedKernel& kernel, const LaunchShape& shape) {
  int64_t threads = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (shape.grid.at(axis) == 0 || shape.grid.at(axis) > kLargestGrid.at(axis)) return kInvalidValue;
    if (shape.block.at(axis) == 0 || shape.block.at(axis) > kLargestBlock.at(axis)) return kInvalidValue;
    threads *= shape.block.at(axis);
  }
  const int64_t allowed = kernel.most_dynamic_bytes.value_or(kPlainSharedBytes - kernel.resources.shared_bytes);
  if (threads > kMostThreads || shape.shared_bytes > allowed) return kInvalidValue;
  if (threads > kernel.most_threads()) return kLaunchOutOfResources;
  return Enqueue(!fault_.kernel.empty() && kernel.name.find(fault_.kernel) != std::string::npos, /*doomed=*/false);
}

bool Devices::has_launched() {
  const std::lock_guard lock(mutex_);
  return launched_;
}

void Devices::BeginCapture(void* stream) {
  const std::lock_guard lock(mutex_);
  capturing_ = stream;
  suspect_graphs_.push_back(false);
}

size_t Devices::CaptureOf(void* stream) {
  const std::lock_guard lock(mutex_);
  return capturing_ == stream ? suspect_graphs_.size() - 1 : 0;
}

size_t Devices::EndCapture() {
  const std::lock_guard lock(mutex_);
  capturing_.reset();
  return suspect_graphs_.size() - 1;
}

CudaStatus Devices::LaunchGraph(size_t graph) {
  const std::lock_guard lock(mutex_);
  return graph < suspect_graphs_.size() ? Enqueue(suspect_graphs_[graph], ++replays_ == fault_.replay) : kInvalidValue;
}

Devices& TheDevices() {
  static Devices& devices = *new Devices(ChosenGpuModel(), VisibleCount(), InjectedFault::FromEnvironment());
  return devices;
}

int& CurrentDevice() {
  thread_local int device = 0;
  return device;
}

void* NewHandle() {
  static std::atomic<uintptr_t> last = 1 << 12;
  return reinterpret_cast<void*>(last += 16);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace matchstick
