#include "minifier/triage/stage_clues.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

struct StageClue {
  LazyRE2 pattern;
  Stage stage;
};

constexpr const char* kDynamosExceptions =
    R"(UncapturedHigherOrderOpError|InternalTorchDynamoError|TorchRuntimeError|ResumePrologueTracingError)"
    R"(|Observed\w*(?:Error|Exception)|ConstraintViolationError|CondOpArgsMismatchError|UnsafeScriptObjectError)"
    R"(|FakeTensorObservedException|RecompileError|FailOnRecompileLimitHit|ArgsMismatchError|InvalidBackend)";
constexpr const char* kInductorsExceptions =
    R"(InductorError|(?:Subgraph)?LoweringException|(?:Cpp|CUDA|XPU)CompileError|InvalidCxxCompiler|CantSplit)"
    R"(|MissingOperatorWith\w+|NoValidChoicesError|NoTritonConfigsError|CppWrapperCodegenError|SubprocException)"
    R"(|TritonMissing|GPUTooOldForTriton|OutOfResources|ErrorFromChoice|PTXASError)";
// Every stage can raise these.
constexpr const char* kSharedExceptions =
    R"(BackendCompilerFailed|GuardOnDataDependentSymNode|PendingUnbackedSymbolNotFound|DataDependentOutputException)"
    R"(|DynamicOutputShapeException|Unsupported(?:FakeTensor|Operator)Exception|FakeTensorDeviceMismatchError)";

// Over "path:function".
const std::array<StageClue, 4> kInnerParts = {{
    {{R"(^_inductor/(?:output_code\.py:__call__|cudagraph_trees\.py|runtime/triton_heuristics\.py:run))"
      R"(|^_inductor/(?:utils|compile_fx|codecache)\.py:(?:run|deferred_cudagraphify|__call__)$)"
      R"(|torchinductor_\S*:(?:call|partition_\d+)$)"},
     Stage::kRuntime},
    {{R"(^_inductor/(?:codegen/|fx_passes/|kernel/|compile_worker/|compile_fx\.py:\w*(?:_inner|codegen_and_compile)$)"
      R"(|compile_fx\.py:(?:[fb]w_compiler|compile_fx_forward|compile_fx_backward))"
      R"(|(?:graph|lowering|ir|scheduler|select_algorithm|cpp_builder|async_compile|pattern_matcher|freezing)\.py))"},
     Stage::kInductor},
    {{R"(^_functorch/(?:partitioners|_aot_autograd/(?:collect_metadata_analysis|graph_capture\w*|functional_utils)"
      R"(|traced_function_transforms|dispatch_and_compile_graph))\.py)"
      R"(|^_functorch/aot_autograd\.py:(?:joint_forward_backward|functional_call|functionalized_f|create_functionalized_graph))"},
     Stage::kAot},
    {{R"(^_dynamo/(?:variables/|guards\.py|symbolic_convert\.py:(?:inline_call|call_function))"
      R"(|utils\.py:(?:run_node|get_fake_value)))"},
     Stage::kDynamo},
}};

// How some messages start, wherever they stand.
const std::array<StageClue, 4> kKnownMessages = {{
    {{R"(expected size \d+==\d+, stride |wrong number of dimensions|index out of bounds: 0 <= |Triton Error \[CUDA\])"
      R"(|(?:accessing tensor )?output of CUDAGraphs|static input data pointer changed|device-side assert)"
      R"(|(?i:(?:illegal|invalid) memory access|misaligned address))",
      RE2::Latin1},
     Stage::kRuntime},
    {{R"(Cannot find a working triton|No valid triton configs|Failed to find C compiler|Compiler: \S+ is not found)"
      R"(|No working C\+\+ compiler|C\+\+ compile error|PassManager::run failed|out of resource: |No choices to select)"
      R"(|libcuda\.so cannot found|Triton compilation failed)",
      RE2::Latin1},
     Stage::kInductor},
    {{R"(Node \w+ was invalid, but is output|is not tracked with proxy|Encountered aliased inputs)"
      R"(|This backward function was compiled with|During the backward, we encountered a tensor subclass)",
      RE2::Latin1},
     Stage::kAot},
    {{R"(Guard failed on the same frame|Constraints violated|Failed running call_|Dynamo failed to run FX node)"
      R"(|Dynamo is not supported|not yet supported for torch\.compile|torch\.compile is not supported on Python)",
      RE2::Latin1},
     Stage::kDynamo},
}};

// Words within a message. The first row that matches counts.
const std::array<StageClue, 6> kStageWords = {{
    {{R"(^Expected \d+-byte align|cudagraph pool)", RE2::Latin1}, Stage::kRuntime},
    {{R"(Caused by: .*\(_inductor/|^'?(?:buf|op)\d+'?$|\b(?:Tensor|Storage)Box\b|\bComputedBuffer\b|SchedulerNode)"
      R"(|FlexibleLayout|FixedLayout|CSEVariable)",
      RE2::Latin1},
     Stage::kInductor},
    {{R"(Caused by: .*\(_functorch/|donated buffers|(?i:\baot_?autograd\b|functionaliz)|FunctionalTensor)"
      R"(|mutation on a tensor subclass|had its metadata mutated|^While executing %)",
      RE2::Latin1},
     Stage::kAot},
    {{R"(Caused by: .*\(_dynamo/|\b[A-Z]\w+Variable[('.]|\bVariableTracker\b|Dynamo (?:does not|cannot)|in skip_?files)"
      R"(|^Could not (?:guard on|extract specialized integer from) data-dependent)",
      RE2::Latin1},
     Stage::kDynamo},
    {{R"(\b_inductor[./]|\btriton\.(?:compiler|backends|language))", RE2::Latin1}, Stage::kInductor},
    {{R"(\btorch\._dynamo\.(?:variables|guards|symbolic_convert|output_graph))", RE2::Latin1}, Stage::kDynamo},
}};

Stage StageOfPart(const Frame& frame) {
  const absl::string_view path = TorchPath(frame);
  const std::string name = absl::StrCat(path.empty() ? frame.file : path, ":", frame.function);
  for (const auto& [pattern, stage] : kInnerParts) {
    if (RE2::PartialMatch(name, *pattern)) return stage;
  }
  return Stage::kUnknown;
}

}  // namespace

Stage StageOfOuterFrames(const Stack& stack) {
  for (auto frame = stack.rbegin(); frame != stack.rend() && !CallsBackend(*frame); ++frame) {
    if (const Stage stage = StageOfPart(*frame); stage != Stage::kUnknown) return stage;
  }
  return Stage::kUnknown;
}

Stage StageOfInnerFrames(const Stack& stack) {
  static const LazyRE2 kAlsoRuns = {
      R"(^_dynamo/(?:eval_frame|external_utils|compiled_autograd|utils)|^_inductor/(?:runtime/|utils|codecache|output_))"};
  const Stage stage = StageOf(stack);
  if (stage != Stage::kRuntime) return stage;
  if (const Stage part = StageOfOuterFrames(stack); part != Stage::kUnknown) return part;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    const absl::string_view path = TorchPath(*frame);
    // Had the compiler been entered since, its frames would follow this one.
    if (path == "_dynamo/eval_frame.py" || absl::EndsWith(path, "/runtime_wrappers.py")) return stage;
    if (RE2::PartialMatch({path.data(), path.size()}, *kAlsoRuns)) continue;
    if (absl::StartsWith(path, "_inductor/")) return Stage::kInductor;
    if (absl::StartsWith(path, "_dynamo/")) return Stage::kDynamo;
  }
  return Stage::kUnknown;
}

Stage StageByWords(const std::string& type, const std::string& message) {
  static const LazyRE2 kDynamos = {kDynamosExceptions};
  static const LazyRE2 kInductors = {kInductorsExceptions};
  if (RE2::FullMatch(type, *kDynamos)) return Stage::kDynamo;
  if (RE2::FullMatch(type, *kInductors)) return Stage::kInductor;
  const absl::string_view words = absl::StripAsciiWhitespace(message);
  const auto matches = [&](const StageClue& clue) {
    return RE2::PartialMatch({words.data(), words.size()}, *clue.pattern);
  };
  if (const auto known = std::ranges::find_if(kKnownMessages, matches); known != kKnownMessages.end())
    return known->stage;
  const auto clue = std::ranges::find_if(kStageWords, matches);
  return clue == kStageWords.end() ? Stage::kUnknown : clue->stage;
}

std::string KnownMessageIn(const std::string& line) {
  for (const StageClue& known : kKnownMessages) {
    re2::StringPiece start;
    if (!known.pattern->Match(line, 0, line.size(), RE2::UNANCHORED, &start, 1)) continue;
    const size_t at = start.data() - line.data();
    const size_t mark = at == 0 ? std::string::npos : std::string("(`\"'").find(line[at - 1]);
    return line.substr(at, mark == std::string::npos ? mark : line.find(")`\"'"[mark], at) - at);
  }
  return "";
}

const std::string& CompilersExceptions() {
  static const std::string& names =
      *new std::string(absl::StrCat(kDynamosExceptions, "|", kInductorsExceptions, "|", kSharedExceptions));
  return names;
}

}  // namespace matchstick
