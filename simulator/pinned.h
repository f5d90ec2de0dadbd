// The host memory that a program has had pinned. PyTorch asks before it lets a GPU use such memory in place.
#ifndef MATCHSTICK_SIMULATOR_PINNED_H_
#define MATCHSTICK_SIMULATOR_PINNED_H_

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>

namespace matchstick {

class PinnedMemory {
 public:
  void Add(const void* start, size_t bytes) {
    const std::lock_guard lock(mutex_);
    ends_[static_cast<const char*>(start)] = static_cast<const char*>(start) + bytes;
  }

  void Remove(const void* start) {
    const std::lock_guard lock(mutex_);
    ends_.erase(static_cast<const char*>(start));
  }

  bool Holds(const void* address) {
    const std::lock_guard lock(mutex_);
    const auto after = ends_.upper_bound(static_cast<const char*>(address));
    return after != ends_.begin() && address < std::prev(after)->second;
  }

 private:
  std::mutex mutex_;
  std::map<const char*, const char*> ends_;
};

inline PinnedMemory& ThePinned() {
  static PinnedMemory& pinned = *new PinnedMemory;
  return pinned;
}

}  // namespace matchstick

#endif  // MATCHSTICK_SIMULATOR_PINNED_H_
