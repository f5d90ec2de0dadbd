#include "compiler/runtime/pool.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <unordered_map>

namespace matchstick::compiler {
namespace {

constexpr size_t kSmallestPooled = size_t{64} << 10;
constexpr size_t kMostIdle = size_t{1} << 30;
constexpr size_t kMostIdleBlocks = 1024;
constexpr size_t kSizesADoubling = 8;
constexpr size_t kHugePage = size_t{2} << 20;

// In huge pages where the system gives them on request: the block will be used many times.
void* Allocate(size_t bytes) {
  char* data = static_cast<char*>(c10::alloc_cpu(bytes));
  const size_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  if (bytes >= skipped + kHugePage) madvise(data + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return data;
}

class Pool {
 public:
  static Pool& Get() {
    static auto& pool = *new Pool();
    return pool;
  }

  void* Take(size_t bytes) {
    const size_t step = std::bit_floor(bytes) / kSizesADoubling;
    bytes = (bytes + step - 1) / step * step;
    const std::lock_guard lock(mutex_);
    // The newest is the likeliest to be in a cache.
    const auto found =
        std::find_if(idle_.rbegin(), idle_.rend(), [&](const Block& block) { return block.bytes == bytes; });
    void* data = nullptr;
    if (found != idle_.rend()) {
      data = found->data;
      idle_bytes_ -= bytes;
      idle_.erase(std::next(found).base());
    } else {
      const size_t peak = std::max(peak_bytes_, used_bytes_ + bytes);
      Trim(peak + peak / 4 - used_bytes_ - bytes);
      data = Allocate(bytes);
    }
    used_[data] = bytes;
    used_bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    return data;
  }

  void Give(void* data) {
    const std::lock_guard lock(mutex_);
    const size_t bytes = used_.extract(data).mapped();
    used_bytes_ -= bytes;
    idle_bytes_ += bytes;
    idle_.push_back({data, bytes});
    Trim(kMostIdle);
  }

 private:
  struct Block {
    void* data;
    size_t bytes;
  };

  Pool() {
    const auto unlock = [] { Get().mutex_.unlock(); };
    pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
  }

  void Trim(size_t allowed) {
    for (; idle_bytes_ > allowed || idle_.size() > kMostIdleBlocks; idle_.pop_front()) {
      idle_bytes_ -= idle_.front().bytes;
      c10::free_cpu(idle_.front().data);
    }
  }

  std::mutex mutex_;
  std::deque<Block> idle_;  // Oldest first.
  std::unordered_map<void*, size_t> used_;
  size_t idle_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

}  // namespace

c10::Storage PooledStorage(size_t bytes) {
  const c10::Storage::use_byte_size_t in_bytes;
  if (bytes < kSmallestPooled) return {in_bytes, bytes, c10::GetCPUAllocator(), /*resizable=*/true};
  void* data = Pool::Get().Take(bytes);
  return {in_bytes, bytes,
          c10::DataPtr(
              data, data, [](void* block) { Pool::Get().Give(block); }, c10::kCPU),
          c10::GetCPUAllocator(), /*resizable=*/true};
}

}  // namespace matchstick::compiler
