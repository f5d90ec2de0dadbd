#include "minifier/triage/traces.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "minifier/triage/clues.h"
#include "minifier/triage/lines.h"
#include "minifier/triage/plain_text.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

constexpr size_t kMostMessageBytes = 200'000;
constexpr size_t kKeptFrames = 300;
constexpr size_t kMostLinks = 32;
constexpr size_t kMostNativeFrames = 64;
constexpr size_t kMostVersionBytes = 100;
constexpr size_t kMostStreams = 4096;
// After this many lines that are no part of it, a trace is over.
constexpr int kPatience = 40;

// Runaway recursion keeps both ends: one says which stage, the other where.
void AddFrame(std::vector<PrintedFrame>& frames, const Clue& clue) {
  if (frames.size() == 3 * kKeptFrames) frames.erase(frames.begin() + kKeptFrames, frames.end() - kKeptFrames);
  frames.push_back({.file = clue.file, .line = clue.line, .function = clue.function});
}

// The compiler's messages have paragraphs. Any other is taken to end at a blank line, since prose may follow it.
bool HasParagraphs(absl::string_view type) {
  return absl::StartsWith(type, "torch") || absl::StartsWith(type, "triton") || absl::StrContains(type, "Compil") ||
         absl::StrContains(type, "Inductor") || absl::StrContains(type, "Torch") || type == "Unsupported" ||
         type == "GuardOnDataDependentSymNode";
}

// Whether the exception's message is the traceback of another, from a subprocess.
bool PassesOn(const PrintedException& exception) {
  const absl::string_view start = absl::string_view(exception.message).substr(0, 200);
  return absl::StrContains(start, "in a subprocess:") || absl::StrContains(start, "with the following error:");
}

// What the streams of one report share.
struct Reading {
  absl::FunctionRef<void(const Trace&)> take;
  absl::string_view raw;  // The current line, with its margin.
  int line = 0;
  int passage = 0;
};

// Puts together the traces of one process.
class Assembler {
 public:
  explicit Assembler(const Reading& reading) : reading_(reading) {}

  void Read(const Line& line, const Clue& clue) {
    if (trace_.passage != reading_.passage) EndPassage();
    if (state_ == State::kRepro) return ReadRepro(line, clue);
    if (state_ == State::kLimit && ReadLimit(line, clue)) return;
    if (state_ == State::kMessage && ContinuesMessage(line, clue))
      AddToMessage(commented_ ? absl::StripPrefix(line.text, "# ") : line.text);
    else if (state_ == State::kMessage)
      state_ = State::kAfter;
    const bool after_frame = std::exchange(after_frame_, false);
    if (!ReadClue(line, clue, after_frame)) ReadOther(line, after_frame);
  }

  void EndPassage() {
    Finish();
    if (!diagnostic_.chain.empty()) reading_.take(std::exchange(diagnostic_, {}));
    in_test_ = swallowed_ = false;
  }

 private:
  enum class State {
    kIdle,
    kFrames,   // The last link has frames, and waits for its exception.
    kMessage,  // It has its exception, whose message may go on.
    kAfter,    // It is complete, and the chain may go on.
    kLinked,   // The next link is announced.
    kDump,
    kRepro,
    kLimit,  // The warning of the recompile limit.
  };

  PrintedException& last() { return trace_.chain.back(); }
  bool has_exception() const { return state_ == State::kMessage || state_ == State::kAfter; }

  // Whether the clue meant something here.
  bool ReadClue(const Line& line, const Clue& clue, bool after_frame) {
    switch (clue.role) {
      case Role::kTraceback:
      case Role::kInnerTraceback:
        if (has_exception() && (clue.role == Role::kInnerTraceback || PassesOn(last()))) {
          outer_.push_back(std::move(last()));
          trace_.chain.pop_back();
          state_ = State::kLinked;
        }
        StartLink(line);
        break;
      case Role::kFrame:
      case Role::kListedFrame:
      case Role::kFrameAfterSource:
        ReadFrame(line, clue);
        break;
      case Role::kListing:
        if (state_ != State::kFrames) return false;
        if (clue.line <= 0 || last().frames.empty()) break;
        last().frames.back().line = clue.line;
        last().frames.back().code = clue.value;
        break;
      case Role::kDefinition:
        if (function_.empty()) function_ = clue.function;
        return false;
      case Role::kException:
      case Role::kPossibleException:
        return ReadException(line, clue, after_frame);
      case Role::kGap:
        if (state_ != State::kFrames || in_test_) return false;
        trace_.headless = last().lacks_inner_frames = true;
        break;
      case Role::kRecompileLimit:
        Start(Trace::Kind::kRecompileLimit, State::kLimit, {});
        trace_.swallowed = true;
        break;
      case Role::kQuotedException:
        if (state_ == State::kFrames && absl::StartsWith(line.text, "# ") && !in_test_)
          return ReadException(line, clue, after_frame);
        if (state_ == State::kMessage || state_ == State::kFrames || in_test_) return false;
        // A bare name may as well be part of the trace at hand, in a message or a quoted line of source.
        if (clue.lead.empty() && state_ != State::kIdle && !trace_.quoted) return false;
        ReadException(line, clue, after_frame);
        trace_.quoted = trace_.chain.size() == 1;
        if (clue.lead.empty()) Finish();
        return true;
      case Role::kMention:
        Start(Trace::Kind::kExceptions, State::kAfter, {.type = clue.name, .message = std::string(clue.value)});
        Finish();
        return true;
      case Role::kCause:
      case Role::kContext:
        quoting_ = false;
        function_ = {};
        if (!has_exception()) return false;
        RestoreOuter();
        state_ = State::kLinked;
        unrelated_ = clue.role == Role::kContext;
        break;
      case Role::kUserStack:
        quoting_ = true;
        quoted_ = 0;
        if (!has_exception()) return false;
        trace_.user_stack.clear();
        break;
      case Role::kSwallowed:
        Finish();
        swallowed_ = true;
        return true;
      case Role::kEnd:
      case Role::kTest:
        // The hints at the end of a message may come before the rest of its chain, or before pytest's last frame.
        if (absl::StartsWith(line.text, "Set ") || absl::StartsWith(line.text, "You ")) {
          quoting_ = false;
          if (state_ == State::kMessage) state_ = State::kAfter;
          return true;
        }
        Finish();
        in_test_ = clue.role == Role::kTest;
        return true;
      default:
        return ReadNativeClue(clue);
    }
    Extend();
    return true;
  }

  bool ReadNativeClue(const Clue& clue) {
    switch (clue.role) {
      case Role::kSignal:
        Start(Trace::Kind::kSignal, State::kDump, {.type = clue.name});
        break;
      case Role::kTimeout:
        Start(Trace::Kind::kTimeout, State::kDump, {});
        break;
      case Role::kThread:
        if (state_ != State::kDump) return false;
        // The main thread comes last, and stands in where none is said to be at fault.
        dumping_ = !found_thread_;
        if (dumping_) last().frames.clear();
        found_thread_ |= !clue.name.empty();
        break;
      case Role::kDumpedFrame:
        if (state_ != State::kDump) return false;
        if (dumping_) AddFrame(last().frames, clue);
        break;
      case Role::kNativeFrame:
        if (state_ == State::kIdle) return false;
        if (trace_.native.size() < kMostNativeFrames) AddFrame(trace_.native, clue);
        break;
      case Role::kDiagnostic:
        if (state_ == State::kMessage ||
            (!diagnostic_.chain.empty() && reading_.line - diagnostic_seen_ <= kPatience)) {
          diagnostic_seen_ = reading_.line;  // The first of a run says most.
          return false;
        }
        if (!diagnostic_.chain.empty()) reading_.take(diagnostic_);
        diagnostic_ = NewTrace(Trace::Kind::kDiagnostic);
        diagnostic_.chain = {{.type = clue.name}};
        diagnostic_.diagnostic = clue.value;
        diagnostic_seen_ = reading_.line;
        return false;
      case Role::kRepro:
        Start(Trace::Kind::kRepro, State::kRepro, {});
        break;
      case Role::kVerdict:
        Start(Trace::Kind::kVerdict, State::kAfter, {.message = std::string(clue.value)});
        Finish();
        return true;
      default:
        return false;
    }
    Extend();
    return true;
  }

  void ReadOther(const Line& line, bool after_frame) {
    if (line.text.empty()) {
      after_frame_ = after_frame;  // Some pastes double every line end.
      return;
    }
    if (after_frame) {
      std::vector<PrintedFrame>* frames = quoting_ ? &trace_.user_stack : &last().frames;
      if (!frames->empty()) frames->back().code = line.text;
      return Extend();
    }
    if (quoting_ && ++quoted_ > 2) quoting_ = false;
    // pytest shows a failed `assert` without its type.
    if (line.marked && (state_ == State::kIdle || state_ == State::kFrames || state_ == State::kLinked)) {
      if (absl::StartsWith(line.text, "assert "))
        ReadException(line, {.name = "AssertionError", .value = line.text}, false);
    } else if (state_ != State::kIdle && state_ != State::kMessage && !in_test_ && ++idle_lines_ > kPatience) {
      // Without its heading, a test's report is known only by the source that it lists.
      if (state_ != State::kLinked || idle_lines_ > kPatience * kPatience) Finish();
    }
  }

  void ReadFrame(const Line& line, Clue clue) {
    if (clue.role == Role::kFrameAfterSource) {
      clue.function = std::exchange(function_, {});
      in_test_ = true;
      quoting_ = false;
      if (has_exception() && !clue.name.empty()) {
        state_ = State::kAfter;
        return AddFrame(last().frames, clue);
      }
    } else {
      function_ = {};
    }
    if (quoting_) {
      quoted_ = 0;
      after_frame_ = has_exception();
      if (has_exception()) AddFrame(trace_.user_stack, clue);
      return;
    }
    if (state_ != State::kFrames) {
      const bool first = state_ != State::kLinked;
      StartLink(line);
      trace_.headless |= first && (clue.role == Role::kListedFrame || absl::StartsWith(line.text, "File "));
    }
    last().lacks_inner_frames = false;
    AddFrame(last().frames, clue);
    after_frame_ = clue.role == Role::kFrame;
  }

  bool ReadException(const Line& line, const Clue& clue, bool after_frame) {
    const bool awaited = state_ == State::kFrames && !last().frames.empty();
    const bool listed = in_test_ && !line.marked && !(awaited && native_form_);
    const bool possible = (awaited && !(after_frame && clue.value.empty())) || line.marked;
    if (state_ == State::kMessage || listed || (clue.role == Role::kPossibleException && !possible)) return false;
    if (state_ != State::kFrames) StartLink(line);
    last().type = clue.name;
    last().message = std::string(clue.value.substr(0, kMostMessageBytes)) + "\n";
    marked_ = line.marked;
    commented_ = absl::StartsWith(line.text, "# ");
    // Without a colon there is no message, though the compiler may still add to it.
    const bool silent = clue.value.empty() && !absl::EndsWith(line.text, ":");
    state_ = silent ? State::kAfter : State::kMessage;
    blank_ = quoting_ = false;
    Extend();
    return true;
  }

  bool ContinuesMessage(const Line& line, const Clue& clue) {
    if (marked_) return line.marked || line.text.empty();
    const std::string& message = last().message;
    switch (clue.role) {
      case Role::kException:
        return absl::EndsWith(message, ":\n") || absl::EndsWith(message, "^\n") || message.size() == 1;
      case Role::kFrame:
        return quoting_;
      case Role::kUserStack:
        return true;
      case Role::kQuotedException:
        if (!clue.lead.empty()) return !trace_.quoted || absl::EndsWith(message, ":\n");
        [[fallthrough]];
      case Role::kNone:
      case Role::kGap:
      case Role::kFailedGuard:
      case Role::kPossibleException:
      case Role::kDefinition:
      case Role::kListing:
      case Role::kNativeFrame:
      case Role::kDiagnostic:
        return line.text.empty() || !blank_ || (HasParagraphs(last().type) && !trace_.quoted) ||
               absl::StartsWith(line.text, "While exec");
      default:
        return false;
    }
  }

  // Blank lines are left out, so that it does not matter how many a paste has.
  void AddToMessage(absl::string_view text) {
    std::string& message = last().message;
    blank_ = text.empty();
    if (blank_) return;
    if (message.size() >= kMostMessageBytes) {
      state_ = State::kAfter;
      return;
    }
    message.append(text.data(), std::min(text.size(), kMostMessageBytes)).push_back('\n');
    Extend();
  }

  // Whether the line belongs to the warning. The user's stack in it is that of the guard, and no traceback.
  bool ReadLimit(const Line& line, const Clue& clue) {
    if (clue.role == Role::kRecompiled) trace_.user_stack = {{clue.file, clue.line, clue.function}};
    if (clue.role == Role::kFailedGuard) trace_.diagnostic = clue.value;
    const bool more = clue.role == Role::kNone || clue.role == Role::kFrame || clue.role == Role::kDefinition;
    if (clue.role == Role::kRecompiled || clue.role == Role::kFailedGuard) {
      Extend();
    } else if (!more || absl::StartsWith(line.text, "To ") || ++idle_lines_ > kPatience) {
      Finish();
      return false;
    }
    return true;
  }

  void ReadRepro(const Line& line, const Clue& clue) {
    AddToMessage(line.text);
    if (clue.role == Role::kRecord || state_ != State::kRepro) Finish();
  }

  Trace NewTrace(Trace::Kind kind) const {
    return {.kind = kind, .text = reading_.raw, .line = reading_.line, .passage = reading_.passage};
  }

  void Start(Trace::Kind kind, State state, PrintedException first) {
    Finish();
    trace_ = NewTrace(kind);
    trace_.chain.push_back(std::move(first));
    trace_.swallowed = std::exchange(swallowed_, false);
    if (!diagnostic_.chain.empty() && kind != Trace::Kind::kRepro && reading_.line - diagnostic_seen_ <= kPatience) {
      trace_.foretold = diagnostic_.chain[0].type;
      trace_.diagnostic = std::exchange(diagnostic_, {}).diagnostic;
    }
    state_ = state;
  }

  void StartLink(const Line& line) {
    native_form_ = !absl::StrContains(line.text.substr(0, 400), ".py:");
    quoting_ = false;
    if (state_ != State::kLinked) {
      Start(Trace::Kind::kExceptions, State::kFrames, {});
      trace_.swallowed |= line.logged();
      return;
    }
    if (trace_.chain.size() == kMostLinks) trace_.chain.erase(trace_.chain.begin() + kMostLinks / 2);
    trace_.chain.push_back({.unrelated = std::exchange(unrelated_, false)});
    state_ = State::kFrames;
  }

  void Extend() {
    idle_lines_ = 0;
    if (state_ == State::kIdle) return;
    trace_.text = {trace_.text.data(), static_cast<size_t>(reading_.raw.end() - trace_.text.data())};
  }

  // An exception that passed another on gives it its frames, which lead to it from the user's program.
  void RestoreOuter() {
    if (outer_.empty() || trace_.chain.empty()) return;
    std::vector<PrintedFrame>& frames = last().frames;
    frames.insert(frames.begin(), outer_.front().frames.begin(), outer_.front().frames.end());
    outer_.clear();
  }

  void Finish() {
    RestoreOuter();
    if (state_ == State::kDump) std::reverse(last().frames.begin(), last().frames.end());
    if (state_ != State::kIdle && !trace_.chain.empty()) reading_.take(trace_);
    trace_ = {.passage = reading_.passage};
    state_ = State::kIdle;
    quoting_ = after_frame_ = found_thread_ = unrelated_ = false;
    dumping_ = true;
    idle_lines_ = 0;
  }

  const Reading& reading_;
  State state_ = State::kIdle;
  Trace trace_;
  std::vector<PrintedException> outer_;
  Trace diagnostic_;  // Until a failure follows that it belongs to.
  int diagnostic_seen_ = 0;
  absl::string_view function_;  // The first that was defined since the last frame.
  int idle_lines_ = 0;
  int quoted_ = 0;  // Lines since the last frame of the user's stack.
  bool quoting_ = false;
  bool after_frame_ = false;
  bool blank_ = false;
  bool marked_ = false;
  bool commented_ = false;  // The exception stands in a comment of some code.
  bool in_test_ = false;
  bool native_form_ = false;  // The link has Python's own form, also inside a test's report.
  bool swallowed_ = false;
  bool unrelated_ = false;
  bool dumping_ = true;
  bool found_thread_ = false;
};

}  // namespace

Versions ReadTraces(absl::string_view text, absl::FunctionRef<void(const Trace&)> take) {
  Versions versions;
  Reading reading = {.take = take};
  // Ranks print at the same time, so their lines are mixed.
  std::map<absl::string_view, Assembler> streams;
  for (absl::string_view pieces; !text.empty() || !pieces.empty();) {
    if (pieces.empty()) {
      pieces = TakeLine(text);
      ++reading.line;
    }
    reading.raw = TakeLine(pieces, kSoftBreak);
    const Line line = WithoutMargin(reading.raw);
    const Clue clue = ClueOf(line.text);
    if (clue.role == Role::kFence) ++reading.passage;
    if (clue.role == Role::kVersion)
      versions.try_emplace(std::string(clue.name), clue.value.substr(0, kMostVersionBytes));
    const bool room = streams.size() < kMostStreams || streams.contains(line.stream);
    streams.try_emplace(room ? line.stream : "", reading).first->second.Read(line, clue);
  }
  for (auto& [name, assembler] : streams) assembler.EndPassage();
  return versions;
}

bool IsRecompileLimit(absl::string_view type, absl::string_view message) {
  static const LazyRE2 kType = {R"((?:FailOn\w+LimitHit|(?:Recompile|Cache)LimitExceeded)$)"};
  static const LazyRE2 kWords = {R"(^(?:Dynamo recompile limit exceeded|\w*(?:cache_size|recompile)_limit reached))"};
  return RE2::PartialMatch({type.data(), type.size()}, *kType) ||
         RE2::PartialMatch({message.data(), message.size()}, *kWords);
}

}  // namespace matchstick
