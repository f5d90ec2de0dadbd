#include "compiler/codegen/cpu/toolchain.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "compiler/codegen/preludes.h"
#include "compiler/codegen/store.h"
#include "compiler/errors.h"
#include "support/document.h"
#include "support/machine.h"
#include "support/programs.h"

namespace matchstick::compiler {
namespace {

// A compiler's start costs about as much as this much kernel text.
constexpr size_t kBytesForAProcess = 3000;
constexpr int kMostProcesses = 16;

// Kernels are written with their vectors and their hoisting, so -O1 gives the speed of -O2 in much less time.
constexpr const char* kFlags =
    "-std=c++17 -O1 -w -pipe -fPIC -shared -nostdlib -fwrapv -fno-strict-aliasing -fno-math-errno -fno-trapping-math "
    "-ffp-contract=off -fno-exceptions -fno-stack-protector -fexpensive-optimizations";

std::vector<std::string> CompilerCommand(const Isa& isa) {
  std::vector<std::string> command = absl::StrSplit(kFlags, ' ');
  command.insert(command.begin(), GetEnv("CXX", "g++"));
  command.insert(command.end(), isa.flags.begin(), isa.flags.end());
  return command;
}

void* Open(const Path& path, const std::string& name) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name.c_str()) : nullptr;
}

// In a few files of about one size. Every kernel's entry is a link to the library that holds it.
void Build(std::vector<const Launch*> kernels, const std::vector<std::string>& command,
           const std::map<std::string, Path>& entries) {
  size_t total = 0;
  for (const Launch* kernel : kernels) total += kernel->source.size();
  const size_t count = std::min(
      {total / kBytesForAProcess + 1, kernels.size(), static_cast<size_t>(std::min(AvailableCores(), kMostProcesses))});
  std::ranges::sort(kernels, std::greater(), [](const Launch* kernel) { return kernel->source.size(); });
  std::vector<std::vector<const Launch*>> batches(count);
  std::vector<size_t> sizes(count);
  for (const Launch* kernel : kernels) {
    const auto smallest = std::ranges::min_element(sizes);
    *smallest += kernel->source.size();
    batches[smallest - sizes.begin()].push_back(kernel);
  }

  const Scratch scratch;
  std::vector<std::vector<std::string>> commands(count, command);
  for (size_t i = 0; i < count; ++i) {
    const std::string stem = scratch / absl::StrCat("kernels", i);
    WriteWhole(stem + ".cc", CpuFile(batches[i]));
    commands[i].insert(commands[i].end(), {stem + ".cc", "-o", stem + ".so", "-lm"});
  }
  const std::vector<ProgramResult> runs = RunPrograms(commands);
  for (size_t i = 0; i < count; ++i) {
    if (!runs[i].started) {
      throw SetupError(absl::StrCat("Matchstick needs a C++ compiler, and cannot run ", command[0], ": ",
                                    runs[i].errors, ". Install g++, or set CXX to GCC 11, Clang 14 or a later one."));
    }
    const std::string library = ReadFile(scratch / absl::StrCat("kernels", i, ".so")).value_or("");
    if (!runs[i].succeeded || library.empty()) {
      const Path kept = KernelFolder() / "failed.cc";
      WriteWhole(kept, CpuFile(batches[i]));
      throw SetupError(absl::StrCat(command[0], " could not build ", kept.string(),
                                    ". Check that CXX names GCC 11, Clang 14 or a later one. It said:\n",
                                    (runs[i].output + runs[i].errors).substr(0, 4000)));
    }
    std::vector<Path> paths;
    for (const Launch* kernel : batches[i]) paths.push_back(entries.at(kernel->name));
    WriteEntry(library, paths);
  }
}

}  // namespace

const Isa& ChooseIsa() {
  static const auto& portable = *new Isa{16, {}};
#ifdef __x86_64__
  static const auto& avx2 = *new Isa{32, {"-mavx2", "-mfma", "-mf16c"}};
  static const auto& avx512 =
      *new Isa{64,
               {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma", "-mf16c", "-mbmi2"},
               __builtin_cpu_supports("avx512bf16") != 0};
  const std::string limit = GetEnv("ATEN_CPU_CAPABILITY");
  if (limit == "default" || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return portable;
  const bool wide =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return wide && limit != "avx2" ? avx512 : avx2;
#else
  return portable;
#endif
}

std::string VectorSymbol(const std::string& function, DType dtype, int lanes, size_t operands) {
  static void* const library = dlopen("libmvec.so.1", RTLD_NOW | RTLD_GLOBAL);
  const int bytes = lanes * ItemSize(dtype);
  const std::string symbol =
      absl::StrCat("_ZGV", bytes == 64 ? "e" : (bytes == 32 ? "d" : "b"), "N", lanes, std::string(operands, 'v'), "_",
                   function, dtype == DType::kFloat32 ? "f" : "");
  return library != nullptr && IsFloating(dtype) && dlsym(library, symbol.c_str()) != nullptr ? symbol : "";
}

std::string CpuFile(const std::vector<const Launch*>& kernels) {
  std::string text = absl::StrCat("namespace kernels {\n\n", kCpuPrelude, "\n", kScalarsPrelude, "\n", kSpecialPrelude,
                                  "\n", kVectorsPrelude);
  for (const Launch* kernel : kernels) absl::StrAppend(&text, "\n", kernel->source);
  return text + "\n}  // namespace kernels\n";
}

void LoadCpuKernels(const std::vector<Launch*>& launches) {
  if (launches.empty()) return;
  const std::vector<std::string> command = CompilerCommand(ChooseIsa());
  const std::string toolchain = Digest(absl::StrJoin(command, " ") + CpuFile({})).substr(0, 12);
  const Path folder = KernelFolder();
  std::map<std::string, Path> entries;
  std::map<std::string, void*> functions;
  std::vector<const Launch*> missing;
  for (const Launch* launch : launches) {
    const auto [entry, added] =
        entries.try_emplace(launch->name, folder / absl::StrCat(launch->name, "-", toolchain, ".so"));
    if (!added) continue;
    functions[launch->name] = ReadEntry(entry->second) ? Open(entry->second, launch->name) : nullptr;
    if (functions[launch->name] == nullptr) missing.push_back(launch);
  }
  if (!missing.empty()) Build(missing, command, entries);
  for (Launch* launch : launches) {
    void*& function = functions[launch->name];
    if (function == nullptr) function = Open(entries[launch->name], launch->name);
    if (function == nullptr) {
      throw SetupError(absl::StrCat("Matchstick cannot load a kernel that it built: ", dlerror(),
                                    ". Set MATCHSTICK_CACHE to a folder from which programs may run."));
    }
    launch->function = function;
  }
}

}  // namespace matchstick::compiler
