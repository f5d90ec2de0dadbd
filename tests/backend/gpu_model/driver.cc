// Stands in for libcuda. It records each call, and runs each kernel's source under threads.h, with sanitizers.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "tests/backend/gpu_model/threads.h"

namespace {

constexpr int kInvalidValue = 1;
constexpr int kInvalidImage = 200;
constexpr int kInvalidContext = 201;
constexpr int kNotFound = 500;

struct Function {
  std::string name;
  void (*run)(unsigned blocks, unsigned threads, void** arguments);
};

int primary_context = 0;
thread_local void* current_context = nullptr;

std::filesystem::path Cache() { return std::getenv("MATCHSTICK_CACHE"); }
std::ofstream Log() { return {Cache() / "driver.log", std::ios::app}; }

// The library of the .cu file that has this kernel.
void* Build(const std::string& name) {
  for (const auto& entry : std::filesystem::directory_iterator(Cache() / "kernels")) {
    if (entry.path().extension() != ".cu") continue;
    std::ostringstream contents;
    contents << std::ifstream(entry.path()).rdbuf();
    const std::string source = contents.str();
    if (source.find("\n" + name + "(") == std::string::npos) continue;
    std::ofstream unit(Cache() / "unit.cc");
    unit << source;
    for (size_t at = source.find("__global__"); at != std::string::npos; at = source.find("__global__", at + 1)) {
      const size_t start = source.find('\n', at) + 1;
      const bool folds = source.find("member", start) < source.find("\n}\n", start);
      unit << "MODEL_ENTRY(" << source.substr(start, source.find('(', start) - start) << ", " << folds << ")\n";
    }
    unit.close();
    const std::string build =
        R"(cd "$MATCHSTICK_CACHE" && $GPU_MODEL_COMMAND -include "$GPU_MODEL_HEADER" unit.cc -o unit.so)";
    if (std::system(build.c_str()) != 0) return nullptr;
    std::filesystem::rename(Cache() / "unit.so", entry.path().string() + ".so");
    return dlopen((entry.path().string() + ".so").c_str(), RTLD_NOW);
  }
  return nullptr;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }

int cuGetErrorString(int /*error*/, const char** text) {
  *text = "refused by the model of the driver";
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return index == 0 ? 0 : kInvalidValue;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const int architecture = std::atoi(std::getenv("GPU_MODEL_ARCHITECTURE"));
  *value = attribute == 75 ? architecture / 10 : architecture % 10;
  return attribute == 75 || attribute == 76 ? 0 : kInvalidValue;
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &primary_context;
  return 0;
}

int cuCtxGetCurrent(void** context) {
  *context = current_context;
  return 0;
}

int cuCtxSetCurrent(void* context) {
  current_context = context;
  return 0;
}

// A module is the place for its library, which is built when the first of its kernels is asked for.
int cuModuleLoadData(void** module, const void* image) {
  Log() << "load\n";
  *module = new void*();
  if (current_context != &primary_context) return kInvalidContext;
  if (std::memcmp(image, "\177ELF", 4) == 0) return 0;
  // PTX runs on the architecture that it names, and on every later one.
  const char* target = std::strstr(static_cast<const char*>(image), "\n.target sm_");
  const int architecture = std::atoi(std::getenv("GPU_MODEL_ARCHITECTURE"));
  return target != nullptr && std::atoi(std::strchr(target, '_') + 1) <= architecture ? 0 : kInvalidImage;
}

int cuModuleGetFunction(Function** function, void** module, const char* name) {
  void* run = *module != nullptr ? dlsym(*module, (std::string("run_") + name).c_str()) : nullptr;
  if (run == nullptr) *module = Build(name);
  if (*module == nullptr) return kNotFound;
  *function = new Function{
      name, reinterpret_cast<decltype(Function::run)>(dlsym(*module, (std::string("run_") + name).c_str()))};
  return 0;
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void* /*stream*/, void** arguments,
                   void** extra) {
  Log() << "launch " << function->name << " " << blocks << " " << threads << "\n";
  if (current_context != &primary_context) return kInvalidContext;
  if (blocks == 0 || threads == 0 || threads > kernels::kMostThreads || threads % kernels::kWarp != 0 ||
      grid_y * grid_z * block_y * block_z != 1 || shared_bytes != 0 || extra != nullptr) {
    return kInvalidValue;
  }
  function->run(blocks, threads, arguments);
  return 0;
}

}  // extern "C"
