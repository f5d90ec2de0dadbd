#include "minifier/outcome/stack.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

constexpr auto kStageNames =
    std::to_array<const char*>({"unknown", "dynamo", "aot", "inductor", "backend", "runtime", "user", "minifier"});

bool StartsWithAny(absl::string_view text, std::initializer_list<absl::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(), [&](auto start) { return absl::StartsWith(text, start); });
}

bool IsPlumbing(const Frame& frame) {
  static const LazyRE2 kOurs = {
      R"(/matchstick/(capture|trial|record|accuracy|extract|internals)/\w+\.py$|/matchstick/(api|seeds|exporter|gates|places|probe|pytorch_files)\.py$)"};
  static const LazyRE2 kPlumbing = {
      R"(/torch/(_ops|_compile|utils/_(stats|python_dispatch|contextlib)|fx/(interpreter|graph_module)|_dynamo/exc)\.py$)"
      R"(|/torch/_(dynamo|inductor)/test(_case|ing)\.py$|/(contextlib|concurrent/futures/\w+)\.py$)"};
  return RE2::PartialMatch(frame.file, *kOurs) || RE2::PartialMatch(frame.file, *kPlumbing);
}

// Besides the entries, the parts that only run while compiling: a report may hold no more than the end of a traceback.
bool IsInBackend(const Frame& frame) {
  // Older versions also run what they compiled through codecache.py.
  const bool builds =
      TorchPath(frame) == "_inductor/codecache.py" && StartsWithAny(frame.function, {"wait", "result", "load"});
  return builds || CallsBackend(frame) ||
         StartsWithAny(TorchPath(frame),
                       {"_inductor/compile_fx.py", "_inductor/graph.py", "_inductor/lowering.py", "_inductor/ir.py",
                        "_inductor/scheduler.py", "_inductor/codegen/", "_inductor/fx_passes/", "_inductor/kernel/",
                        "_inductor/pattern_matcher.py", "_inductor/async_compile.py", "_inductor/cpp_builder.py",
                        "_inductor/compile_worker/", "_inductor/runtime/compile_tasks.py", "_functorch/partitioners.py",
                        "_functorch/_aot_autograd/collect_metadata_analysis.py", "_functorch/_aot_autograd/graph_c",
                        "_functorch/_aot_autograd/traced_function_transforms.py"});
}

bool EntersCompiledCode(const Frame& frame) {
  const absl::string_view path = TorchPath(frame);
  return path == "_dynamo/eval_frame.py" || path == "autograd/graph.py";
}

bool StartsCompiler(const Frame& frame) {
  // Older versions also run what they compiled through compile_fx.py.
  if (frame.function == "run" || frame.function == "deferred_cudagraphify") return false;
  const bool fakes =
      TorchPath(frame) == "_dynamo/utils.py" && StartsWithAny(frame.function, {"run_node", "get_fake_value"});
  return fakes || IsInBackend(frame) ||
         StartsWithAny(TorchPath(frame), {"_dynamo/convert_frame.py", "_dynamo/symbolic_convert.py",
                                          "_dynamo/output_graph.py", "_dynamo/variables/"});
}

// The user's own files have other names in a repro, so only their functions are named.
std::string FrameName(const Frame& frame) {
  const absl::string_view path = TorchPath(frame);
  return path.empty() ? frame.function : absl::StrCat(path, ":", frame.function);
}

}  // namespace

std::string StageName(Stage stage) { return kStageNames.at(static_cast<size_t>(stage)); }

Stage StageNamed(const std::string& name) {
  const auto found = std::ranges::find(kStageNames, name);
  return found == kStageNames.end() ? Stage::kUnknown : static_cast<Stage>(found - kStageNames.begin());
}

std::string StagePhrase(Stage stage) {
  if (stage == Stage::kUnknown || stage == Stage::kUser) return "";
  return stage == Stage::kRuntime ? "at run time" : "in " + StageName(stage);
}

absl::string_view TorchPath(const Frame& frame) {
  constexpr std::string_view kFolder = "/torch/";
  const size_t at = frame.file.rfind(kFolder);
  if (at == std::string::npos) return {};
  const absl::string_view path = absl::string_view(frame.file).substr(at + kFolder.size());
  // An environment is often called torch too.
  return StartsWithAny(path, {"lib/", "Lib/", "lib64/", "bin/"}) ? absl::string_view() : path;
}

bool CallsBackend(const Frame& frame) { return absl::EndsWith(frame.function, "call_user_compiler"); }

bool IsCompiling(const Stack& stack) { return std::any_of(stack.begin(), stack.end(), StartsCompiler); }

Stage StageOf(const Stack& stack) {
  const bool compiling = IsCompiling(stack);
  const bool in_backend = std::ranges::any_of(stack, [](const Frame& frame) {
    return IsInBackend(frame) || absl::StartsWith(TorchPath(frame), "_functorch/_aot_autograd/");
  });
  bool left_torch = false;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (IsPlumbing(*frame)) continue;
    const absl::string_view path = TorchPath(*frame);
    if (absl::StartsWith(path, "_inductor/")) return compiling ? Stage::kInductor : Stage::kRuntime;
    if (absl::StartsWith(path, "_functorch/"))
      return !left_torch ? Stage::kAot : compiling ? Stage::kBackend : Stage::kRuntime;
    if (CallsBackend(*frame)) return Stage::kBackend;
    // Backends call into Dynamo's utilities, and that does not make a failure the tracer's.
    if (absl::StartsWith(path, "_dynamo/") && !in_backend) {
      return compiling ? Stage::kDynamo : Stage::kRuntime;
    }
    left_torch |= path.empty();
  }
  return Stage::kUnknown;
}

std::vector<std::string> InnermostFrames(const Stack& stack, size_t count) {
  std::vector<std::string> names;
  for (auto frame = stack.rbegin(); frame != stack.rend() && names.size() < count; ++frame) {
    if (EntersCompiledCode(*frame)) break;
    if (!IsPlumbing(*frame)) names.push_back(FrameName(*frame));
  }
  return names;
}

std::vector<std::string> RecurringFrames(const std::vector<Stack>& samples) {
  constexpr size_t kDepth = 6;
  constexpr size_t kKept = 6;
  std::map<std::string, size_t> counts;
  std::vector<std::string> names;
  for (Stack sample : samples) {
    // Time is spent deep inside libraries such as sympy; what matters is who called them.
    std::erase_if(sample, [](const Frame& frame) {
      const absl::string_view path = TorchPath(frame);
      return path.empty() ? absl::StrContains(frame.file, "/lib/python") : absl::StartsWith(path, "utils/");
    });
    std::set<std::string> seen;
    for (const std::string& name : InnermostFrames(sample, sample.size())) {
      if (seen.insert(name).second && ++counts[name] == 1) names.push_back(name);
      if (seen.size() == kDepth) break;
    }
  }
  std::stable_sort(names.begin(), names.end(), [&](auto& left, auto& right) { return counts[left] > counts[right]; });
  names.resize(std::min(names.size(), kKept));
  return names;
}

}  // namespace matchstick
