// What ptxas recorded about each kernel of a cubin.
#ifndef MATCHSTICK_SIMULATOR_CUBIN_H_
#define MATCHSTICK_SIMULATOR_CUBIN_H_

#include <map>
#include <string>
#include <string_view>

namespace matchstick {

struct KernelResources {
  int registers = 32;    // Of each thread.
  int local_bytes = 0;   // Likewise. Spilled registers are kept there.
  int shared_bytes = 0;  // Those that are declared, and not asked for at the launch.
};

// The driver is given a cubin without its size. Empty for PTX or a fat binary.
std::string_view CubinAt(const void* image);
// By the kernel's name. What is malformed is left out.
std::map<std::string, KernelResources> ReadCubin(std::string_view cubin);

}  // namespace matchstick

#endif  // MATCHSTICK_SIMULATOR_CUBIN_H_
