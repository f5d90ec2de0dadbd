// The program in a report.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "minifier/triage/plain_text.h"
#include "minifier/triage/snippet.h"
#include "minifier/triage/thread.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

constexpr size_t kMostScriptBytes = size_t{4} << 20;
constexpr int kMostLinesBeforeTorch = 60;
constexpr const char* kReproStart = "# A torch.compile failure, minified by Matchstick.";

bool IsMargin(absl::string_view text) { return text.find_first_not_of(" \t>|") == absl::string_view::npos; }

// Tells Python from the prose around it, by the start of a line at the top level.
bool StartsStatement(absl::string_view line) {
  static const LazyRE2 kStatement = {
      R"(#(?:[^#].*)?|#{4,}.*|[@"'(\[].*|(?:def|class|async def) \w+ ?[(:].*|import [\w.]+(?:(?:, ?| as )[\w.]+)*(?: *[#;].*)?)"
      R"(|from [\w.]+ import .*|(?:if|elif|else|for|while|with|try|except|finally)\b.*[:(\\](?: *#.*)?|if .*: .*)"
      R"(|(?:assert|del|raise) .*|[\w.]+[(\[].*|[\w.]+(?:, ?[\w.]+)*,?(?:: ?[\w.\[\], ]+)? ?[-+*/]?=.*)",
      RE2::Latin1};
  return RE2::FullMatch({line.data(), line.size()}, *kStatement);
}

// Whether the lines so far end inside brackets or a long string, where any line may follow.
class Continuation {
 public:
  bool open() const { return depth_ > 0 || !quote_.empty() || backslash_; }

  void Read(absl::string_view line) {
    backslash_ = absl::EndsWith(line, "\\");
    while (!line.empty() && (line[0] != '#' || !quote_.empty())) {
      size_t length = 1;
      if (!quote_.empty()) {
        length = line[0] == '\\' ? 2 : absl::StartsWith(line, quote_) ? std::exchange(quote_, {}).size() : 1;
      } else if (line[0] == '"' || line[0] == '\'') {
        quote_ = line.substr(0, line.substr(0, 3) == std::string(3, line[0]) ? 3 : 1);
        length = quote_.size();
      } else {
        depth_ +=
            static_cast<int>(absl::StrContains("([{", line[0])) - static_cast<int>(absl::StrContains(")]}", line[0]));
      }
      line.remove_prefix(std::min(length, line.size()));
    }
    if (quote_.size() == 1) quote_ = {};
  }

 private:
  int depth_ = 0;
  absl::string_view quote_;
  bool backslash_ = false;
};

// The line without the margin that the script's first line has. False if it has another.
bool ConsumeMargin(absl::string_view& line, absl::string_view margin) {
  if (absl::ConsumePrefix(&line, margin)) return true;
  // At Python's prompt, the rest of a statement has dots.
  if (absl::EndsWith(margin, ">>> ") && absl::StrContains(line.substr(0, margin.size()), "...")) {
    line.remove_prefix(std::min(line.size(), margin.size()));
    return true;
  }
  return IsMargin(std::exchange(line, {}));
}

// Reads statements from the start of `rest`, and leaves it after them.
std::string TakeStatements(absl::string_view& rest, absl::string_view margin) {
  std::string script;
  Continuation continuation;
  while (!rest.empty() && script.size() < kMostScriptBytes) {
    absl::string_view line = TakeLine(rest);
    if (!ConsumeMargin(line, margin)) break;
    line = absl::StripTrailingAsciiWhitespace(line);
    if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "```")) break;
    const bool inner = line.empty() || line[0] == ' ' || line[0] == '\t' || continuation.open();
    if (!inner && !StartsStatement(line)) break;
    continuation.Read(line);
    absl::StrAppend(&script, line, "\n");
    if (absl::StartsWith(line, "# matchstick: {")) break;
  }
  return absl::StrCat(absl::StripAsciiWhitespace(script), "\n");
}

// Where the statements start that lead up to the line at `start`.
size_t FirstStatement(absl::string_view text, size_t start, absl::string_view margin) {
  for (int lines = 0; start > 0 && lines < kMostLinesBeforeTorch; ++lines) {
    const size_t previous = text.substr(0, start - 1).rfind('\n') + 1;
    absl::string_view line = text.substr(previous, start - 1 - previous);
    if (!ConsumeMargin(line, margin)) break;
    const bool prelude = absl::StartsWith(line, "import ") || absl::StartsWith(line, "from ") ||
                         absl::StartsWith(line, "os.") || absl::StartsWith(line, "sys.");
    if (!absl::StripAsciiWhitespace(line).empty() && !(prelude && StartsStatement(line))) break;
    start = previous;
  }
  return start;
}

// The first script that compiles something, of those with a line that starts with `words`.
std::string ScriptWith(absl::string_view text, absl::string_view words) {
  static const LazyRE2 kCompiles = {R"(\bcompile\b|dynamo\.optimize|run_repro\()"};
  for (size_t at = FindWords(text, words); at != absl::string_view::npos; at = FindWords(text, words)) {
    const size_t start = text.substr(0, at).rfind('\n') + 1;
    const absl::string_view margin = text.substr(start, at - start);
    if (!IsMargin(margin)) {
      text.remove_prefix(at);
      TakeLine(text);
      continue;
    }
    const char* const line = text.data() + start;
    text.remove_prefix(FirstStatement(text, start, margin));
    std::string script = TakeStatements(text, margin);
    if (RE2::PartialMatch(script, *kCompiles)) return script;
    while (!text.empty() && text.data() <= line) TakeLine(text);
  }
  return "";
}

// People leave out the imports that everyone knows.
std::string FencedSnippet(absl::string_view text) {
  static const LazyRE2 kCompiles = {R"(\btorch\.compile\b|dynamo\.optimize\b)"};
  for (size_t at = FindWords(text, "```"); at != absl::string_view::npos; at = FindWords(text, "```")) {
    const size_t start = text.substr(0, at).rfind('\n') + 1;
    const absl::string_view margin = text.substr(start, at - start);
    text.remove_prefix(at);
    TakeLine(text);
    if (!IsMargin(margin)) continue;
    const size_t end = std::min(FindWords(text, "```"), text.size());
    absl::string_view block = text.substr(0, end);
    text.remove_prefix(end);
    TakeLine(text);
    std::string script = TakeStatements(block, margin);
    if (RE2::PartialMatch(script, *kCompiles) && FindMissingNames(script).unknown.empty()) return script;
  }
  return "";
}

}  // namespace

std::string FindScript(absl::string_view text) {
  for (const char* words : {kReproStart, "import torch", "from torch"}) {
    if (std::string script = ScriptWith(text, words); !script.empty()) return script;
  }
  return FencedSnippet(text);
}

}  // namespace matchstick
