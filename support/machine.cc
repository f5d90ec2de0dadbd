#include "support/machine.h"

#include <pwd.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <limits>

namespace matchstick {

int64_t AvailableMemory() {
  int64_t available = std::numeric_limits<int64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (int64_t kilobytes = 0; word == "MemAvailable:" && meminfo >> kilobytes) available = kilobytes << 10;
  }
  std::string group;
  std::getline(std::ifstream("/proc/self/cgroup"), group);
  for (std::filesystem::path path = group.substr(group.rfind(':') + 1);; path = path.parent_path()) {
    std::ifstream limit("/sys/fs/cgroup" + path.string() + "/memory.max");
    if (int64_t bytes = 0; limit >> bytes) available = std::min(available, bytes);
    if (!path.has_relative_path()) return available;
  }
}

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::string GetEnv(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::filesystem::path CacheFolder() {
  std::filesystem::path home = GetEnv("HOME");
  if (const passwd* account = home.empty() ? getpwuid(getuid()) : nullptr) home = account->pw_dir;
  return std::filesystem::path(GetEnv("XDG_CACHE_HOME", home / ".cache")) / "matchstick";
}

}  // namespace matchstick
