#include "minifier/checks/failure.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "minifier/emit/python_text.h"
#include "minifier/outcome/message.h"
#include "minifier/outcome/stack.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

constexpr size_t kMaxMessageBytes = 400;
constexpr size_t kErrorFrames = 2;

std::string NamedOp(const std::string& messages) {
  static const LazyRE2 kNamedOp = {
      R"((?:\n *target: |While executing .*?\[target=|(?:fake tensors:?|Failed running) call_\w+ (?:<[\w -]*?(?:method|function) )?)([\w.]+))"};
  std::string op;
  RE2::PartialMatch(messages, *kNamedOp, &op);
  return op;
}

// Messages quote the user's traceback for the node at fault. Its last frame is the line that the node came from.
void AddQuotedLine(const std::string& messages, std::vector<SourceLine>& blamed) {
  static const LazyRE2 kFrame = {R"re(File "([^"]+)", line (\d+), in (\S+)\n *(.*))re"};
  re2::StringPiece rest(messages);
  SourceLine line;
  while (RE2::FindAndConsume(&rest, *kFrame, &line.file, &line.line, &line.function, &line.code)) {
  }
  if (!line.file.empty() && blamed.empty()) blamed.push_back(line);
}

std::vector<std::string> Hints(const std::string& message) {
  static const LazyRE2 kHint = {R"(\n\s*Hint: (.*))"};
  std::vector<std::string> hints;
  re2::StringPiece rest(message);
  for (std::string hint; RE2::FindAndConsume(&rest, *kHint, &hint);) hints.push_back(OneLine(hint, kMaxMessageBytes));
  return hints;
}

bool IsOutOfMemory(const Exception& exception) {
  static const LazyRE2 kMessage = {
      R"(can't allocate memory|not enough memory|Cannot allocate memory|std::bad_alloc|out of memory)"};
  return exception.type == "MemoryError" || exception.type == "OutOfMemoryError" ||
         RE2::PartialMatch(Headline(exception.message), *kMessage);
}

// For a traceback that PyTorch has stripped of the compiler's frames, or that was cut off.
std::string StageByType(const Exception& exception) {
  static const LazyRE2 kInductor = {
      R"(InductorError|(Subgraph)?LoweringException|(Cpp|CUDA)CompileError|InvalidCxxCompiler|MissingOperator\w+)"
      R"(|CompilationError|SubprocException|TritonMissing|GPUTooOldForTriton)"};
  static const LazyRE2 kDynamo = {R"(InternalTorchDynamoError|TorchRuntimeError|(FailOn)?Recompile\w+)"};
  static const LazyRE2 kBackend = {R"(^(?:backend='?)?(\w+)'? raised)"};
  static const LazyRE2 kAot = {R"(While executing %|(?i:functionaliz|aot_?autograd))"};
  if (RE2::FullMatch(exception.type, *kInductor)) return "inductor";
  if (IsRefusal(exception.type) || RE2::FullMatch(exception.type, *kDynamo)) return "dynamo";
  if (exception.type != "BackendCompilerFailed") {
    return absl::StrContains(exception.message, "from user code:") ? "dynamo" : "";
  }
  std::string backend;
  RE2::PartialMatch(exception.message, *kBackend, &backend);
  if (absl::StartsWith(backend, "aot_") || RE2::PartialMatch(exception.message, *kAot)) return "aot";
  return backend == "inductor" || backend == "debug_wrapper" || backend == "compile_fx" ? "inductor" : "backend";
}

Failure FromExceptions(const std::vector<Exception>& chain) {
  const auto root = std::find_if_not(chain.begin(), chain.end() - 1, IsWrapper);
  Stack stack;
  std::string messages;
  std::string stage_by_type;
  for (auto exception = chain.begin(); exception <= root; ++exception) {
    stack.insert(stack.end(), exception->frames.begin(), exception->frames.end());
    absl::StrAppend(&messages, exception->message, "\n");
    if (std::string stage = StageByType(*exception); !stage.empty()) stage_by_type = std::move(stage);
  }
  const bool compiling = IsCompiling(stack);
  // A traceback that ends where the backend is called shows nothing of it.
  const bool shown = compiling && !CallsBackend(stack.back());
  Failure failure = {.stage = shown || stage_by_type.empty() ? StageOf(stack) : stage_by_type,
                     .type = root->type,
                     .message = OneLine(Headline(root->message), kMaxMessageBytes),
                     .op = NamedOp(messages),
                     .compiling = compiling || !stage_by_type.empty(),
                     .frames = InnermostFrames(root->frames, kErrorFrames),
                     .hints = Hints(root->message)};
  if (std::any_of(root, chain.end(), IsOutOfMemory)) failure.kind = Failure::Kind::kOom;
  return failure;
}

Failure FromSignal(int signal, const Stack& stack) {
  const char* name = sigabbrev_np(signal);
  // Nothing of ours sends SIGKILL without saying so; the kernel's OOM killer does.
  return {.kind = signal == SIGKILL ? Failure::Kind::kOom : Failure::Kind::kCrash,
          .stage = StageOf(stack),
          .type = name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("signal ", signal),
          .message = name != nullptr ? sigdescr_np(signal) : "",
          .compiling = IsCompiling(stack),
          .frames = InnermostFrames(stack, 1)};
}

Failure FromHang(const std::vector<Stack>& samples) {
  Failure failure = {.kind = Failure::Kind::kHang, .stage = "runtime", .type = "timeout"};
  if (!samples.empty()) {
    failure.stage = StageOf(samples.back());
    failure.compiling = IsCompiling(samples.back());
    failure.frames = RecurringFrames(samples);
  }
  failure.message = failure.frames.empty() ? "stuck in native code" : "stuck in " + failure.frames[0];
  return failure;
}

Failure FromDivergence(const std::vector<Divergence>& divergences, Aspect preferred) {
  auto chosen = std::find_if(divergences.begin(), divergences.end(),
                             [&](const Divergence& divergence) { return Alike(divergence.aspect, preferred); });
  if (chosen == divergences.end()) chosen = divergences.begin();
  return {.kind = Failure::Kind::kAccuracy, .type = "AssertionError", .message = chosen->detail, .divergence = *chosen};
}

std::optional<Failure> FromEnding(const Outcome& outcome, Aspect preferred) {
  using Ending = Outcome::Ending;
  if (!outcome.divergences.empty()) return FromDivergence(outcome.divergences, preferred);
  switch (outcome.ending) {
    case Ending::kRaised:
      return outcome.exceptions.empty() ? Failure{.type = "Exception"} : FromExceptions(outcome.exceptions);
    case Ending::kSignal:
      return FromSignal(outcome.code, outcome.stacks.empty() ? Stack() : outcome.stacks.back());
    case Ending::kTimedOut:
      return FromHang(outcome.stacks);
    case Ending::kExited:
      if (outcome.code == 0) break;
      return Failure{.kind = Failure::Kind::kCrash, .type = "exit", .message = absl::StrCat("status ", outcome.code)};
    case Ending::kFinished:
    case Ending::kLost:
      break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> Classify(const Outcome& outcome, Aspect preferred) {
  std::optional<Failure> failure = FromEnding(outcome, preferred);
  if (!failure) return failure;
  failure->peak_bytes = outcome.peak_bytes;
  failure->blamed = outcome.blamed;
  failure->suspects = outcome.suspects;
  if (!outcome.exceptions.empty()) AddQuotedLine(outcome.exceptions[0].message, failure->blamed);
  return failure;
}

std::string GpuFault(const Failure& failure) {
  static const LazyRE2 kFault = {
      R"(CUDA.*(illegal memory access|device-side assert|misaligned address|illegal instruction|unspecified launch failure))"};
  std::string fault;
  RE2::PartialMatch(failure.message, *kFault, &fault);
  return fault;
}

bool LacksGpu(const Failure& failure) {
  static const LazyRE2 kLack = {
      "no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA|invalid device ordinal|NVIDIA driver on your "
      "system is too old"};
  return RE2::PartialMatch(failure.message, *kLack);
}

bool Alike(Aspect left, Aspect right) {
  const auto is_value = [](Aspect aspect) { return aspect == Aspect::kOutputs || aspect == Aspect::kInputs; };
  return left == right || (is_value(left) && is_value(right));
}

std::string KindName(Failure::Kind kind) {
  constexpr std::array<const char*, 5> kNames = {"error", "crash", "oom", "hang", "accuracy"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string Describe(const Failure& failure) {
  if (failure.type == kAcceptedByTest) return failure.message;
  if (failure.kind == Failure::Kind::kAccuracy) return "wrong result: " + failure.message;
  const std::string kind = failure.kind == Failure::Kind::kOom ? "out of memory" : KindName(failure.kind);
  const std::string where = failure.stage == "runtime"                              ? " at run time"
                            : failure.stage == "unknown" || failure.stage == "user" ? ""
                                                                                    : " in " + failure.stage;
  return absl::StrCat(kind, where, ": ", failure.type, failure.message.empty() ? "" : ": ", failure.message);
}

}  // namespace matchstick
