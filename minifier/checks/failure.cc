#include "minifier/checks/failure.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/checks/check.h"
#include "minifier/outcome/message.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "support/signals.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kMaxMessageBytes = 400;
constexpr size_t kErrorFrames = 2;

std::string NamedOp(const std::string& messages) {
  static const LazyRE2 kNamedOp = {
      R"((?:\n *(?:target|Error in op): |While executing .*?\[target=|(?:fake tensors:?|Failed running) call_\w+ (?:<[\w -]*?(?:method|function) )?)([\w.]+))"};
  std::string op;
  RE2::PartialMatch(messages, *kNamedOp, &op);
  return op;
}

std::vector<std::string> Hints(const std::string& message) {
  static const LazyRE2 kHint = {R"(\n\s*Hint: (.*))"};
  std::vector<std::string> hints;
  re2::StringPiece rest(message);
  for (std::string hint; RE2::FindAndConsume(&rest, *kHint, &hint);) hints.push_back(OneLine(hint, kMaxMessageBytes));
  return hints;
}

// For a traceback that PyTorch has stripped of the compiler's frames, or that was cut off.
Stage StageByType(const Exception& exception) {
  static const LazyRE2 kInductor = {
      R"(InductorError|(Subgraph)?LoweringException|(Cpp|CUDA)CompileError|InvalidCxxCompiler|MissingOperator\w+)"
      R"(|CompilationError|SubprocException|TritonMissing|GPUTooOldForTriton)"};
  static const LazyRE2 kDynamo = {R"(InternalTorchDynamoError|TorchRuntimeError|(FailOn)?Recompile\w+)"};
  static const LazyRE2 kBackend = {R"(^(?:backend='?)?(\w+)'? raised)"};
  static const LazyRE2 kAot = {R"(While executing %|(?i:functionaliz|aot_?autograd))"};
  if (RE2::FullMatch(exception.type, *kInductor)) return Stage::kInductor;
  if (IsRefusal(exception.type) || RE2::FullMatch(exception.type, *kDynamo)) return Stage::kDynamo;
  if (exception.type != "BackendCompilerFailed") {
    return absl::StrContains(exception.message, "from user code:") ? Stage::kDynamo : Stage::kUnknown;
  }
  std::string backend;
  RE2::PartialMatch(exception.message, *kBackend, &backend);
  if (absl::StartsWith(backend, "aot_") || RE2::PartialMatch(exception.message, *kAot)) return Stage::kAot;
  return backend == "inductor" || backend == "debug_wrapper" || backend == "compile_fx" ? Stage::kInductor
                                                                                        : Stage::kBackend;
}

}  // namespace

#define MATCHSTICK_FAILURE_FIELDS(each)                                                                           \
  NLOHMANN_JSON_PASTE(each, op, compiling, frames, blamed, suspects, hints, divergence, onset, ranks, peak_bytes, \
                      measurements, remarks, tentative, nodes)

void to_json(nlohmann::json& json, const Failure& value) {
  const Failure defaults;
  json = {{"kind", value.check->name}, {"stage", value.stage}, {"type", value.type}, {"message", value.message}};
  MATCHSTICK_FAILURE_FIELDS(MATCHSTICK_WRITE_FIELD)
}

void from_json(const nlohmann::json& json, Failure& value) {
  const auto& object = json.get_ref<const nlohmann::json::object_t&>();
  NLOHMANN_JSON_PASTE(MATCHSTICK_READ_FIELD, stage, type, message)
  MATCHSTICK_FAILURE_FIELDS(MATCHSTICK_READ_FIELD)
  value.check = CheckNamed(json.value("kind", ""), value.type);
}

Failure FromExceptions(const std::vector<Exception>& chain) {
  if (chain.empty()) return {.type = "Exception"};
  const auto root = std::find_if_not(chain.begin(), chain.end() - 1, IsWrapper);
  Stack stack;
  std::string messages;
  Stage stage_by_type = Stage::kUnknown;
  for (auto exception = chain.begin(); exception <= root; ++exception) {
    stack.insert(stack.end(), exception->frames.begin(), exception->frames.end());
    absl::StrAppend(&messages, exception->message, "\n");
    if (const Stage stage = StageByType(*exception); stage != Stage::kUnknown) stage_by_type = stage;
  }
  const bool compiling = IsCompiling(stack);
  // A traceback that ends where the backend is called shows nothing of it.
  const bool shown = compiling && !CallsBackend(stack.back());
  return {.stage = shown || stage_by_type == Stage::kUnknown ? StageOf(stack) : stage_by_type,
          .type = root->type,
          .message = OneLine(Headline(root->message), kMaxMessageBytes),
          .op = NamedOp(messages),
          .compiling = compiling || stage_by_type != Stage::kUnknown,
          .frames = InnermostFrames(root->frames, kErrorFrames),
          .hints = Hints(root->message)};
}

Failure FromSignal(const Outcome& outcome) {
  const Stack stack = outcome.stacks.empty() ? Stack() : outcome.stacks.back();
  return {.stage = StageOf(stack),
          .type = SignalName(outcome.code),
          .message = strsignal(outcome.code),
          .compiling = IsCompiling(stack),
          .frames = InnermostFrames(stack, 1)};
}

std::string GpuFault(const Failure& failure) {
  static const LazyRE2 kFault = {
      R"(CUDA.*(illegal memory access|device-side assert|misaligned address|illegal instruction|unspecified launch failure))"};
  std::string fault;
  RE2::PartialMatch(failure.message, *kFault, &fault);
  return fault;
}

bool IsLateGpuFault(const Failure& failure) {
  return !GpuFault(failure).empty() && !failure.measurements.contains("launches_wait");
}

bool LostItsPeer(const Failure& failure) {
  static const LazyRE2 kLost = {
      "Connection (closed|reset) by peer|NCCL communicator was aborted|remote process exited|Broken pipe"};
  return failure.type == "DistNetworkError" || failure.type == "BrokenPipeError" ||
         RE2::PartialMatch(failure.message, *kLost);
}

bool LacksGpu(const Failure& failure) {
  static const LazyRE2 kLack = {
      "no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA|invalid device ordinal|NVIDIA driver on your "
      "system is too old"};
  return RE2::PartialMatch(failure.message, *kLack);
}

std::string OnsetText(const Onset& onset) {
  if (onset.what.empty()) return "";
  const SourceLine& line = onset.line;
  return absl::StrCat(onset.what, ", in step ", onset.step,
                      line.file.empty() ? "" : absl::StrCat(", at ", line.Place(), ": ", line.code));
}

std::string RootCause(const Failure& failure) {
  if (failure.type.empty()) return failure.message.empty() ? "(not in the report)" : failure.message;
  return failure.message.empty() ? failure.type : absl::StrCat(failure.type, ": ", failure.message);
}

std::string Describe(const Failure& failure) {
  if (failure.type == kAcceptedByTest) return failure.message;
  if (failure.check->asserted || failure.check->performance)
    return absl::StrCat(failure.check->noun, ": ", failure.message);
  const std::string where = StagePhrase(failure.stage);
  return absl::StrCat(failure.check->noun, where.empty() ? "" : " ", where, ": ", RootCause(failure));
}

}  // namespace matchstick
