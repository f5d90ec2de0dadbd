#include "compiler/driver/user_line.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/programs.h"

namespace matchstick::compiler {

std::string UserLine() {
  const auto has_any = [](absl::string_view text, std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts, [&](const char* part) { return absl::StrContains(text, part); });
  };
  std::array<void*, 128> frames{};
  std::vector<std::vector<std::string>> commands;
  for (int i = 0, count = backtrace(frames.data(), frames.size()); i < count; ++i) {
    Dl_info info;
    link_map* module = nullptr;
    if (dladdr1(frames[i], &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) continue;
    if (has_any(module->l_name, {"/libtorch", "/libc10", "/libmatchstick_compiler", "/libc.so", "/libstdc++"}))
      continue;
    const std::string file = *module->l_name != '\0' ? module->l_name : std::filesystem::read_symlink("/proc/self/exe");
    if (commands.empty() || commands.back()[3] != file) commands.push_back({"addr2line", "-i", "-e", file});
    // One before the return address is inside the call.
    commands.back().push_back(absl::StrCat(absl::Hex(reinterpret_cast<uintptr_t>(frames[i]) - module->l_addr - 1)));
  }
  for (const ProgramResult& ran : RunPrograms(commands)) {
    for (const absl::string_view line : absl::StrSplit(ran.output, '\n', absl::SkipEmpty())) {
      if (!ran.succeeded ||
          has_any(line, {"?", "/ATen/", "/c10/", "/torch/csrc/", "compiler/runtime/", "/include/c++/"}))
        continue;
      return std::string(line.substr(0, line.find(" (discriminator")));
    }
  }
  return "";
}

}  // namespace matchstick::compiler
