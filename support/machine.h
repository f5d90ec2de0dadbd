// What this process has to work with: cores, memory, environment variables and a cache folder.
#ifndef MATCHSTICK_SUPPORT_MACHINE_H_
#define MATCHSTICK_SUPPORT_MACHINE_H_

#include <cstdint>
#include <filesystem>
#include <string>

namespace matchstick {

int AvailableCores();
// The memory that this process could still take, by the machine's and its control group's account.
int64_t AvailableMemory();
// `otherwise` if the variable is unset or empty.
std::string GetEnv(const char* name, const std::string& otherwise = "");
// Matchstick's folder in $XDG_CACHE_HOME, or else in ~/.cache. It may not exist yet.
std::filesystem::path CacheFolder();

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_MACHINE_H_
