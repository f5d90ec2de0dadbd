#include "minifier/triage/occurrence.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/checks/repro.h"
#include "minifier/checks/signature.h"
#include "minifier/outcome/message.h"
#include "minifier/outcome/stack.h"
#include "minifier/triage/dialect.h"
#include "minifier/triage/stage_clues.h"
#include "minifier/triage/traces.h"
#include "re2/re2.h"
#include "support/signals.h"
#include "support/text.h"

namespace matchstick {
namespace {

using Evidence = Occurrence::Evidence;

constexpr const char* kRecompileLimitType = "FailOnRecompileLimitHit";
constexpr size_t kWidth = 400;
constexpr size_t kMostWrappers = 8;
constexpr size_t kMostUserFrames = 12;
constexpr size_t kShownNativeFrames = 5;

// The path that the file has in today's PyTorch on Linux.
std::string ModernPath(absl::string_view printed) {
  // Before they moved into torch, these were packages of their own.
  static const LazyRE2 kOwnPackage = {
      R"(/(?:(?:torchdynamo[\w.-]*|(?:site|dist)-packages)/torch(dynamo)|torch(inductor))/)"};
  std::string path(printed);
  std::replace(path.begin(), path.end(), '\\', '/');
  if (absl::StartsWith(path, "torch/")) path.insert(0, "/");
  if (absl::StrContains(path, "/torchdynamo/") || absl::StrContains(path, "/torchinductor/")) {
    RE2::Replace(&path, *kOwnPackage, R"(/torch/_\1\2/)");
  }
  if (absl::StrContains(path, "/functorch/_src/")) RE2::Replace(&path, "/functorch/_src/", "/torch/_functorch/");
  return path;
}

Frame FrameOf(const PrintedFrame& frame) { return {ModernPath(frame.file), frame.line, std::string(frame.function)}; }

Stack StackOf(const std::vector<PrintedFrame>& frames) {
  Stack stack(frames.size());
  std::transform(frames.begin(), frames.end(), stack.begin(), FrameOf);
  return stack;
}

bool IsGenerated(const Frame& frame) { return absl::StrContains(frame.file, "torchinductor_"); }

bool IsUsers(const Frame& frame) {
  static const LazyRE2 kNobodys = {
      R"(^<(?:frozen|string|eval_with_key|unknown)|/(?:_pytest|pluggy|triton|sympy|matchstick/(?:capture|accuracy))/)"
      R"(|/[Ll]ib/(?:python[\d.]+/)?(?:(?:unittest|importlib|concurrent/futures|multiprocessing)/)?\w+\.py$)"};
  return TorchPath(frame).empty() && !IsGenerated(frame) && !RE2::PartialMatch(frame.file, *kNobodys);
}

// The user's frames, innermost first. Those inside the compiler are a library's that it calls.
std::vector<SourceLine> UsersLines(const std::vector<PrintedFrame>& frames) {
  std::vector<SourceLine> lines;
  for (const PrintedFrame& printed : frames) {
    const Frame frame = FrameOf(printed);
    if (absl::EndsWith(frame.file, "/convert_frame.py") || absl::EndsWith(frame.file, "/compile_fx.py") ||
        absl::EndsWith(frame.file, "/output_graph.py")) {
      break;
    }
    if (!IsUsers(frame)) continue;
    lines.push_back({OneLine(std::string(printed.file), kWidth), frame.line, frame.function,
                     OneLine(std::string(printed.code), kWidth), absl::StrContains(frame.file, "-packages/")});
  }
  std::reverse(lines.begin(), lines.end());
  return lines;
}

void AddPlaces(const Trace& trace, Occurrence& occurrence) {
  std::vector<SourceLine> lines = UsersLines(trace.user_stack);
  for (SourceLine& line : UsersLines(trace.chain.back().frames)) lines.push_back(std::move(line));
  if (!lines.empty() && lines.back().function == "<module>" && absl::EndsWith(lines.back().file, ".py")) {
    occurrence.program = lines.back().file;
  }
  size_t kept = 0;
  std::erase_if(lines, [&](const SourceLine& line) { return ++kept > kMostUserFrames && line.library; });
  lines.resize(std::min(lines.size(), 2 * kMostUserFrames));
  occurrence.identity.failure.blamed = std::move(lines);

  static const LazyRE2 kOnlyReports = {R"(^\s*(?:<unknown|python|\?\?|c10::(?:Error|detail)|__|raise\b|abort\b|$))"};
  for (const PrintedFrame& frame : trace.native) {
    const std::string function = OneLine(std::string(frame.function), kWidth);
    if (occurrence.native_frames.size() == kShownNativeFrames || RE2::PartialMatch(function, *kOnlyReports)) continue;
    const absl::string_view file = frame.file.substr(frame.file.rfind('/') + 1);
    occurrence.native_frames.push_back(absl::StrCat(function, " in ", OneLine(std::string(file), kWidth)));
  }
}

Failure Classified(Outcome::Ending ending, Outcome outcome) {
  outcome.ending = ending;
  return Classify(outcome).value_or(Failure());
}

// Completes a chain as the process had it: PyTorch raises its wrappers `from None`, with the frames of what they wrap.
void Unwrap(std::vector<Exception>& chain) {
  // Forums and editors curl the quotes around a backend's name.
  static const LazyRE2 kCurled = {R"(^backend=‘(\w+)’)", RE2::Latin1};
  for (size_t i = 0; i < chain.size() && i < kMostWrappers && IsWrapper(chain[i]); ++i) {
    RE2::Replace(&chain[i].message, *kCurled, R"(backend='\1')");
    std::optional<Exception> quoted = Quoted(chain[i]);
    if (!quoted || (i + 1 < chain.size() && chain[i + 1].type == quoted->type)) continue;
    quoted->frames = std::exchange(chain[i].frames, {});
    chain.resize(i + 1);
    chain.push_back(*std::move(quoted));
  }
}

// The rest of Dynamo, such as its settings, may be called with nothing compiled.
bool MayRunCompiled(const Frame& frame) {
  static const LazyRE2 kRuns = {
      R"(export|^_(?:inductor|functorch)/|^_dynamo/(?:eval_frame|external_utils|compiled_autograd))"};
  const absl::string_view path = TorchPath(frame);
  return IsGenerated(frame) || RE2::PartialMatch({path.data(), path.size()}, *kRuns);
}

// Without the compile's id before it, and the line of source after it.
std::string GuardText(absl::string_view printed) {
  static const LazyRE2 kAround = {R"(^!?[\d/]+: |\s+#.*)"};
  std::string guard(printed.substr(0, std::min(printed.find('\n'), 2 * kWidth)));
  RE2::GlobalReplace(&guard, *kAround, "");
  return OneLine(guard, kWidth);
}

// How much of a traceback there is.
enum class FramesShown { kWhole, kInnerFrames, kOuterFrames };

// By the wrappers' names alone.
Stage StageOfTypes(std::vector<Exception> chain) {
  static const LazyRE2 kUnnamed = {R"(^(?:$|_?compiler?_fn raised))"};
  for (Exception& link : chain) link.frames.clear();
  const bool unnamed = RE2::PartialMatch(OneLine(chain[0].message, kWidth), *kUnnamed);
  const Stage stage = Classified(Outcome::Ending::kRaised, {.exceptions = std::move(chain)}).stage;
  return stage == Stage::kBackend && unnamed ? Stage::kUnknown : stage;
}

// A trial always has the whole traceback, and a report may have any part of it.
void PlaceCutFailure(const std::vector<Exception>& chain, const Exception& root, FramesShown shown,
                     Occurrence& occurrence) {
  Failure& failure = occurrence.identity.failure;
  Stack stack;
  for (const Exception* link = chain.data(); link <= &root; ++link)
    stack.insert(stack.end(), link->frames.begin(), link->frames.end());
  const Stage framed = shown == FramesShown::kOuterFrames ? StageOfOuterFrames(stack) : StageOfInnerFrames(stack);
  if (shown == FramesShown::kOuterFrames && !root.type.empty()) failure.frames.clear();
  // PyTorch strips the compiler's frames from some exceptions, which leaves only those that ran the compiled function.
  const bool stripped = !stack.empty() && (CallsBackend(stack.back()) || (failure.compiling && !IsCompiling(stack)));
  failure.stage = framed;
  if (framed == Stage::kUnknown || stripped) {
    const Stage typed = StageOfTypes(chain);
    const Stage worded = StageByWords(root.type, root.message);
    // It names the backend, whichever of the backend's stages has failed.
    const bool vague = chain[0].type == "BackendCompilerFailed" && !IsWrapper(chain[chain.size() > 1 ? 1 : 0]);
    const bool later = worded == Stage::kAot || worded == Stage::kInductor;
    failure.stage = typed == Stage::kUnknown || (vague && later) ? worded : typed;
    if (failure.stage == Stage::kUnknown) failure.stage = framed;
    occurrence.stage_guessed = failure.stage != Stage::kUnknown && failure.stage != StageByWords(root.type, "") &&
                               (vague || typed == Stage::kUnknown);
  }
  failure.compiling |= failure.stage == Stage::kDynamo || failure.stage == Stage::kInductor;
}

// What a trial never meets, since it always runs a compiled function and compares results by itself.
void Refine(const Exception& root, bool whole, Failure& failure) {
  static const LazyRE2 kMismatch = {R"(^(?:Tensor-likes|Scalars) are not (?:close|equal)|(?i:^(?:bad )?accuracy\b))"};
  static const LazyRE2 kMinifier = {R"(_functorch/fx_minifier\.py$|_dynamo/(?:repro/\w+|debug_utils)\.py$)"};
  const Stack& stack = root.frames;
  if (failure.type == "AccuracyError" || RE2::PartialMatch(failure.message, *kMismatch)) {
    const std::string type = failure.type;
    failure = Classified(Outcome::Ending::kRaised, {.divergences = {{.detail = failure.message}}});
    failure.type = type;
  } else if (failure.type == "KeyboardInterrupt" && IsCompilers(failure)) {
    failure = Classified(Outcome::Ending::kTimedOut, {.stacks = {stack}});
  } else if (!failure.frames.empty() && !root.type.empty() && RE2::PartialMatch(stack.back().file, *kMinifier)) {
    failure.stage = Stage::kMinifier;
  } else if (failure.stage == Stage::kUnknown && !failure.compiling &&
             (std::ranges::any_of(stack, IsGenerated) || StageByWords("", root.message) == Stage::kRuntime)) {
    failure.stage = Stage::kRuntime;
  } else if (whole && !failure.compiling && !stack.empty() && std::ranges::none_of(stack, MayRunCompiled)) {
    failure.stage = Stage::kUser;
  }
}

// Some messages are the same for unrelated bugs, but for what a signature masks.
void AddFeatures(const Exception& root, Occurrence& occurrence) {
  static const LazyRE2 kRecompiling = {R"(Recompiling function (\S+) in (?:\S*/)?([^\s:]+)(?s:.*?)\n\s*- (.*))"};
  const Failure& failure = occurrence.failure();
  if (absl::StartsWith(failure.message, "expected size ") && !absl::StartsWith(failure.op, "torch.ops."))
    occurrence.identity.features = {failure.message};
  if (std::string function, file, guard; RE2::PartialMatch(root.message, *kRecompiling, &function, &file, &guard)) {
    occurrence.detail = "the guard that fails: " + GuardText(guard);
    occurrence.identity.features = {absl::StrCat(file, ":", function), MaskMessage(GuardText(guard))};
  }
}

Occurrence FromChain(std::vector<Exception> chain, FramesShown shown) {
  if (IsRecompileLimit(chain[0].type, chain[0].message)) chain[0].type = kRecompileLimitType;
  Unwrap(chain);
  Occurrence occurrence = {.cut = shown != FramesShown::kWhole || IsWrapper(chain.back())};
  const Exception& root = *std::find_if_not(chain.begin(), chain.end() - 1, IsWrapper);
  const bool framed = std::ranges::any_of(chain, [](const Exception& link) { return !link.frames.empty(); });
  if (!framed) occurrence.evidence = IsWrapper(root) ? Evidence::kFragment : Evidence::kMention;
  occurrence.identity.failure = Classified(Outcome::Ending::kRaised, {.exceptions = chain});
  if (shown != FramesShown::kWhole || !framed) PlaceCutFailure(chain, root, shown, occurrence);
  Refine(root, shown == FramesShown::kWhole, occurrence.identity.failure);
  AddFeatures(root, occurrence);
  return occurrence;
}

bool RaisedByCompiler(const Exception& exception) {
  return IsCompilers(Classified(Outcome::Ending::kRaised, {.exceptions = {exception}}));
}

std::vector<Occurrence> FromExceptions(const Trace& trace) {
  std::vector<Exception> chain;  // Outermost first, as a trial reports it.
  std::vector<bool> unrelated;
  const bool unfinished = trace.chain.back().type.empty();
  for (auto link = trace.chain.rbegin(); link != trace.chain.rend(); ++link) {
    // The members of a group follow it as tracebacks of their own.
    if (absl::EndsWith(link->type, "ExceptionGroup") || (link->type.empty() && trace.chain.size() > 1)) continue;
    chain.push_back({std::string(link->type.substr(link->type.rfind('.') + 1)), link->message, StackOf(link->frames)});
    unrelated.push_back(link->unrelated);
  }
  if (chain.empty() || (chain[0].type.empty() && chain[0].frames.empty() && chain[0].message.empty())) return {};

  const bool outer = chain[0].type.empty() || trace.chain.back().lacks_inner_frames;
  if (chain[0].type.empty() && absl::EndsWith(trace.foretold, "Error"))
    chain[0] = {std::string(trace.foretold), std::string(trace.diagnostic), chain[0].frames};

  // What the program makes of the compiler's exception is not the failure. Where there is none, `from` leads to it.
  auto start = chain.size() == 1 ? chain.begin() : std::find_if(chain.begin(), chain.end(), RaisedByCompiler);
  if (start == chain.end())
    start = chain.begin() + (std::find(unrelated.begin(), unrelated.end() - 1, true) - unrelated.begin());
  const FramesShown shown = outer                          ? FramesShown::kOuterFrames
                            : unfinished || trace.headless ? FramesShown::kInnerFrames
                                                           : FramesShown::kWhole;
  std::vector<Occurrence> occurrences = {FromChain({start, chain.end()}, shown)};
  if (chain[0].type.empty() && !trace.quoted) {
    const bool compiled = IsCompilers(occurrences[0].failure()) || std::ranges::any_of(chain[0].frames, MayRunCompiled);
    const bool announced = absl::StrContains(trace.text, "Traceback");
    if (!compiled && !announced) return {};
    // It says nothing beside one that is whole.
    if (!announced || !IsCompilers(occurrences[0].failure())) occurrences[0].evidence = Evidence::kFragment;
  }
  if (trace.quoted) occurrences[0].evidence = Evidence::kFragment;
  if (std::count(unrelated.begin(), unrelated.begin() + (start - chain.begin()), true) > 0) {
    occurrences.push_back(FromChain({chain[0]}, FramesShown::kWhole));
    occurrences.back().consequence = true;
  }
  return occurrences;
}

int SignalOf(absl::string_view words) {
  constexpr std::pair<const char*, int> kWords[] = {{"segm", SIGSEGV}, {"abort", SIGABRT},  {"float", SIGFPE},
                                                    {"bus", SIGBUS},   {"illegal", SIGILL}, {"kill", SIGKILL}};
  for (const auto& [start, signal] : kWords) {
    if (absl::StartsWithIgnoreCase(words, start)) return signal;
  }
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    if (words == SignalName(signal)) return signal;
  }
  return SIGABRT;
}

Occurrence FromSignal(const Trace& trace) {
  const PrintedException& printed = trace.chain[0];
  Occurrence occurrence = {.evidence = printed.frames.empty() && trace.native.empty() ? Evidence::kMention
                                                                                      : Evidence::kTraceback};
  Failure& failure = occurrence.identity.failure;
  failure = Classified(Outcome::Ending::kSignal, {.code = SignalOf(printed.type), .stacks = {StackOf(printed.frames)}});
  for (const PrintedFrame& frame : trace.native) {
    if (failure.stage == Stage::kUnknown && absl::StrContains(frame.file, "torchinductor_"))
      failure.stage = Stage::kRuntime;
    if (failure.stage == Stage::kUnknown && absl::StrContains(frame.file, "libtriton"))
      failure.stage = Stage::kInductor;
  }
  if (failure.type == "SIGABRT" && !trace.diagnostic.empty()) {
    failure.message = OneLine(std::string(trace.diagnostic), kWidth);
    occurrence.identity.features = {MaskMessage(failure.message)};
  }
  return occurrence;
}

// The reverse of Describe, for a log that someone pasted.
Failure Described(const std::string& text) {
  static const RE2 kLine(
      absl::StrCat(R"((?m)(?:^|^# torch \S+, )()", FailureNouns(), R"()( at run time| in (\w+))?: (.*))"), RE2::Latin1);
  std::string noun;
  std::string where;
  std::string stage;
  std::string cause;
  if (!RE2::PartialMatch(text, kLine, &noun, &where, &stage, &cause)) return {};
  cause = OneLine(cause, kWidth);
  const Check* check = *std::ranges::find_if(Checks(), [&](const Check* one) { return one->noun == noun; });
  if (check->asserted) return {.check = check, .type = "AssertionError", .message = cause};
  const std::string type = cause.substr(0, cause.find(':'));
  return {.check = CheckNamed(check->name, type),
          .stage = stage.empty() && !where.empty() ? Stage::kRuntime : StageNamed(stage),
          .type = type,
          .message = cause.erase(0, type.size() + 2),
          .compiling = !stage.empty()};
}

Occurrence FromRepro(const std::string& text) {
  const Failure described = Described(text);
  const absl::StatusOr<ReproRecord> record = ReadRecord(text, "");
  if (!record.ok()) return {.identity = {described}, .evidence = Evidence::kMention, .cut = true};
  Failure failure = record->failure;
  if (!record->facts) failure.stage = described.stage;
  if (failure.message.empty()) failure.message = described.message;
  return {.identity = IdentityOf(failure, text), .evidence = Evidence::kRepro};
}

// The same guard fails in many a function, for reasons that have nothing in common.
Occurrence FromRecompileLimit(const Trace& trace) {
  Outcome outcome = {.exceptions = {{kRecompileLimitType, "the recompile limit is hit"}}};
  if (!trace.diagnostic.empty()) outcome.measurements["failing_guard"] = {.text = GuardText(trace.diagnostic)};
  Occurrence occurrence = {.identity = {Classified(Outcome::Ending::kRaised, std::move(outcome))}};
  for (const PrintedFrame& frame : trace.user_stack) {
    const std::string function = OneLine(std::string(frame.function), kWidth);
    const absl::string_view file = frame.file.substr(frame.file.find_last_of("/\\") + 1);
    occurrence.identity.features = {absl::StrCat(OneLine(std::string(file), kWidth), ":", function)};
    occurrence.detail = "the function is " + function;
  }
  return occurrence;
}

std::vector<Occurrence> OccurrencesOf(const Trace& trace) {
  const PrintedException& only = trace.chain[0];
  switch (trace.kind) {
    case Trace::Kind::kExceptions:
      return FromExceptions(trace);
    case Trace::Kind::kSignal:
      return {FromSignal(trace)};
    case Trace::Kind::kTimeout:
      return {{.identity = {Classified(Outcome::Ending::kTimedOut, {.stacks = {StackOf(only.frames)}})}}};
    case Trace::Kind::kDiagnostic:
      if (only.type == "SIGABRT") return {FromSignal(trace)};
      return {FromChain({{std::string(only.type), std::string(trace.diagnostic)}}, FramesShown::kWhole)};
    case Trace::Kind::kRepro:
      return {FromRepro(only.message)};
    case Trace::Kind::kRecompileLimit:
      return {FromRecompileLimit(trace)};
    case Trace::Kind::kVerdict:
      break;
  }
  return {{.identity = {Described(only.message)}, .evidence = Evidence::kMention}};
}

}  // namespace

std::vector<Occurrence> Diagnose(const Trace& trace) {
  std::vector<Occurrence> occurrences = OccurrencesOf(trace);
  for (Occurrence& occurrence : occurrences) {
    AddPlaces(trace, occurrence);
    occurrence.line = trace.line;
    occurrence.swallowed = trace.swallowed;
    if (occurrence.detail.empty() && trace.kind != Trace::Kind::kRecompileLimit)
      occurrence.detail = OneLine(std::string(trace.diagnostic.substr(0, 2 * kWidth)), kWidth);
    if (occurrence.detail == occurrence.failure().message) occurrence.detail.clear();
  }
  return occurrences;
}

bool Occurrence::loose() const {
  const Failure& shown = failure();
  const bool bare = shown.message.empty() && shown.op.empty() && (shown.type.empty() || shown.frames.empty());
  return titled || identity.loose() || (identity.features.empty() && bare);
}

bool IsCompilers(const Failure& failure) {
  return failure.compiling || (failure.stage != Stage::kUnknown && failure.stage != Stage::kUser);
}

std::string OptionFor(const Occurrence& occurrence) {
  const std::string option = occurrence.failure().check->option;
  return option.empty() && occurrence.swallowed ? "--suppressed" : option;
}

std::string UserFrame(const Failure& failure, bool own) {
  for (const SourceLine& line : failure.blamed) {
    if (!own || !line.library) return absl::StrCat(line.file, ":", line.line);
  }
  return "";
}

}  // namespace matchstick
