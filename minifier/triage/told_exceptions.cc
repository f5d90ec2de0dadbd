// Exceptions that a report only names, or of which it has only the message.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "minifier/outcome/message.h"
#include "minifier/triage/stage_clues.h"
#include "minifier/triage/traces.h"
#include "minifier/triage/writing.h"

namespace matchstick {
namespace {

// "key errors" are a KeyError.
std::string WithNamesJoined(std::string line) {
  struct Spelling {
    LazyRE2 words;
    const char* name;
  };
  static const std::array<Spelling, 9> kApart = {{
      {{R"((?i)\bassertion errors?\b)"}, "AssertionError"},
      {{R"((?i)\battribute errors?\b)"}, "AttributeError"},
      {{R"((?i)\bconstraint violation errors?\b)"}, "ConstraintViolationError"},
      {{R"((?i)\bindex errors?\b)"}, "IndexError"},
      {{R"((?i)\bkey errors?\b)"}, "KeyError"},
      {{R"((?i)\blowering exceptions?\b)"}, "LoweringException"},
      {{R"((?i)\brecursion errors?\b)"}, "RecursionError"},
      {{R"((?i)\btype errors?\b)"}, "TypeError"},
      {{R"([`"']?\bUnsupported[`"']? (?:error|exception))"}, "torch._dynamo.exc.Unsupported"},
  }};
  for (const auto& [words, name] : kApart) RE2::Replace(&line, *words, name);
  return line;
}

// Its name as `type`, and its message if one follows. In a sentence, one of Python's own exceptions counts only with a
// message, or if it is said to be raised.
bool FindNamedException(const std::string& sentence, bool title, std::string& type, std::string& message) {
  static const RE2& named =
      *new RE2(absl::StrCat(R"((?:^|[^\w.])(?:((?:torch\._\w+\.exc\.[A-Z]\w+|(?:\w+\.)*(?:)", CompilersExceptions(),
                            R"())\b)|(?:\w+\.)*([A-Z]\w*(?:Error|Exception)|Exception|Unsupported)\b))"),
               RE2::Latin1);
  static const LazyRE2 kMessage = {
      R"re(^(?:(?::| –| -) +`?([^`]+)|`?:? ?\(?(?:`([^`]+)`|"([^"]+)"|'([^']+ [^']+)')))re", RE2::Latin1};
  static const LazyRE2 kCode = {R"(^(?:except|raise|class|from|import) |^[\w.]+\(|[rR]aises\w*\()"};
  static const LazyRE2 kRaised = {
      R"(\b(?:raises|raised|throws|threw|gets?|got|getting|hits?|gives|(?:fail|crash)\w* with) (?:an? |the )?`?$)"};
  if (!title && HasMatch(sentence, *kCode)) return false;
  const std::string line = title ? WithNamesJoined(sentence) : sentence;
  re2::StringPiece rest(line);
  for (re2::StringPiece own, pythons; RE2::FindAndConsume(&rest, named, &own, &pythons);) {
    const re2::StringPiece name = own.empty() ? pythons : own;
    std::array<std::string, 4> forms;
    RE2::PartialMatch(rest.substr(0, 2 * kSentenceWidth), *kMessage, &forms[0], &forms[1], &forms[2], &forms[3]);
    message = absl::StrCat(forms[0], forms[1], forms[2], forms[3]);
    if (message.empty() && own.empty()) {
      constexpr size_t kLongestVerb = 24;
      const size_t at = name.data() - line.data();
      const bool raised =
          title || HasMatch(absl::string_view(line).substr(at - std::min(at, kLongestVerb), std::min(at, kLongestVerb)),
                            *kRaised);
      // These two are also plain words.
      if (!raised || name == "Exception" || name == "Unsupported") continue;
    }
    // A wrapper that is only named gives way to the exception that the line names after it.
    if (type.empty() || type == "BackendCompilerFailed") type = std::string(name);
    if (!message.empty() || type != "BackendCompilerFailed") break;
  }
  return !type.empty();
}

// Many a title is the message itself, after some tags or a few words and a colon.
std::string TitleAsMessage(const std::string& title) {
  static const LazyRE2 kMessage = {
      R"(^(?:\[[^\]]*\]:? *)*(?:.*: )?((?:assert |Could not |Cannot |Failed to |Unable to |Attempt(?:ed|ing) to |Trying to )"
      R"(|Expected |Please |[^:]*(?:has no attribute|unexpected keyword|is not (?:defined|callable|subscriptable|iterable|allocated))"
      R"(|not implemented for|must (?:be|have|match)|can only|out of range|missing \d|No module named|INTERNAL ASSERT)"
      R"(|invalid (?:for|argument)|unsupported operand|but got|but found)).*))",
      RE2::Latin1};
  std::string message;
  return RE2::PartialMatch(title, *kMessage, &message) && !absl::StrContains(message, "ompil") ? message : "";
}

// What a sentence gives in quotation marks after saying that something fails, or a message that is known.
std::string MessageIn(const std::string& line, bool title) {
  static const LazyRE2 kQuoted = {
      R"re((?i)(?:error|fail\w*|crash\w*|raises?|throws?|assert\w*)\b(.*?)(?:"([^"]+ [^"]+ [^"]+)"|`([^`(=]+ [^`]+ [^`]+)`))re",
      RE2::Latin1};
  static const LazyRE2 kIntroduces = {R"((?: out| message)?(?: with| saying| is)?:? )"};
  if (std::string between, one, other;
      RE2::PartialMatch(line, *kQuoted, &between, &one, &other) && (title || RE2::FullMatch(between, *kIntroduces))) {
    return one + other;
  }
  const std::string known = KnownMessageIn(line);
  return known.empty() && title ? TitleAsMessage(line) : known;
}

// IPython's traceback starts with the name, and a program that catches the exception may log only that.
const Saying* FindLoggedName(const Prose& prose, std::string& type) {
  static const RE2& logged = *new RE2(
      absl::StrCat(R"(^([A-Z]\w+) {2,}Traceback \(|(?:^|:(?:\*\*)? )(?:\w+\.)*()", CompilersExceptions(), ")$"),
      RE2::Latin1);
  for (const std::vector<Saying>* lines : {&prose.lines, &prose.pasted}) {
    for (const Saying& line : *lines) {
      if (std::string other; RE2::PartialMatch(line.text, logged, &type, &other)) {
        type += other;
        return &line;
      }
    }
  }
  return nullptr;
}

std::optional<Occurrence> ToldException(const std::string& type, const std::string& message, const Saying& place) {
  const std::vector<Occurrence> found = Diagnose({.chain = {{.type = type, .message = message}}, .quoted = true});
  if (found.empty()) return std::nullopt;
  Occurrence occurrence = Told(found[0].failure(), place);
  occurrence.stage_guessed = found[0].stage_guessed;
  return occurrence;
}

}  // namespace

std::optional<Occurrence> ExceptionIn(const Prose& prose) {
  std::string type;
  std::string message;
  const Saying* place = &prose.title;
  if (!FindNamedException(prose.title.text, /*title=*/true, type, message) || (IsWrapper({type}) && message.empty())) {
    const std::string wrapper = std::exchange(type, {});
    const auto line = std::ranges::find_if(prose.lines, [&](const Saying& one) {
      return (prose.written || SpeaksOfCompiler(one.text)) && FindNamedException(one.text, false, type, message);
    });
    if (const Saying* found = line != prose.lines.end() ? &*line : FindLoggedName(prose, type)) place = found;
    if (!wrapper.empty() && message.empty()) type = wrapper;
  }
  if (message.empty() && !prose.messages.empty()) {
    message = prose.messages[0].text;
    if (type.empty()) place = prose.messages.data();
  }
  if (message.empty()) message = MessageIn(prose.title.text, /*title=*/true);
  for (const std::vector<Saying>* lines : {&prose.lines, &prose.pasted}) {
    for (auto line = lines->begin(); message.empty() && prose.written && line != lines->end(); ++line) {
      message = lines == &prose.lines ? MessageIn(line->text, /*title=*/false) : KnownMessageIn(line->text);
      if (type.empty() && !message.empty()) place = &*line;
    }
  }
  return ToldException(type, message, *place);
}

}  // namespace matchstick
