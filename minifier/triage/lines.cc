#include "minifier/triage/lines.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

// A margin is any run of these.
constexpr std::array kMargins = {
    // Indentation, quoting, and the sides of exception groups and of rich's boxes.
    R"([ \t>]|[|+](?: |$)|│)",
    // CI time stamps.
    R"(\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?:?)",
    R"(\[?\d\d:\d\d:\d\d(?:[.,]\d+)?\]?(?: |$))",
    R"(##\[error\])",
    // Docker.
    R"(#\d+ \d+\.\d+(?: |$)|[a-z][\w.-]*[-_]\d+ +\|)",
    // torchrun, mpirun, srun, Ray and vLLM.
    R"(\[(?:rank|default|trainer)\d+\]:|\[\d+,\d+\]<std(?:out|err)>:|\d{1,4}:(?: |$)|\([\w =]{0,60}pid=\d+[^)]{0,40}\))",
    // TORCH_LOGS, since 2.3 and before; then the compile's id and the artifact's name.
    R"([VDIWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+ \S+:\d+\])",
    R"(torch[\w.]*: \[(?:DEBUG|INFO|WARNING|ERROR)\])",
    R"(\[!?\d+(?:/\d+)+(?:_\d+)?\]|\[__\w+\])",
    // vLLM's logger.
    R"((?:DEBUG|INFO|WARNING|ERROR|CRITICAL) [\d-]+ \d\d:\d\d:\d\d(?:\.\d+)? \[?[\w./-]+:\d+\])",
};

// `gh run view --log` puts the job and the step before the time stamp. As a row of the table above, this would keep the
// automaton reading far into every line.
void SkipJobAndStep(absl::string_view& line) {
  static const LazyRE2 kJobAndStep = {R"([^\t]+\t[^\t]+\t(\d{4}-\d\d-\d\dT))", RE2::Latin1};
  if (!absl::StrContains(line, '\t')) return;
  re2::StringPiece rest(line.data(), line.size());
  if (re2::StringPiece date; RE2::Consume(&rest, *kJobAndStep, &date)) line.remove_prefix(date.data() - line.data());
}

absl::string_view TakeMargin(absl::string_view& line) {
  static const RE2& margin = *new RE2("(?:" + absl::StrJoin(kMargins, "|") + ")*", RE2::Latin1);
  re2::StringPiece rest(line.data(), line.size());
  RE2::Consume(&rest, margin);
  const absl::string_view taken = line.substr(0, line.size() - rest.size());
  line.remove_prefix(taken.size());
  return taken;
}

size_t Leading(absl::string_view text, auto is) {
  return std::find_if_not(text.begin(), text.end(), is) - text.begin();
}

absl::string_view StreamOf(absl::string_view margin) {
  for (const char* tag : {"[rank", "[default", "pid="}) {
    const size_t at = margin.find(tag);
    if (at == absl::string_view::npos) continue;
    margin.remove_prefix(at);
    return margin.substr(0, Leading(margin, [](char c) { return c != ']' && c != ')' && c != ','; }));
  }
  const size_t digits = Leading(margin, absl::ascii_isdigit);
  return absl::StartsWith(margin.substr(digits), ": ") ? margin.substr(0, digits) : absl::string_view();
}

}  // namespace

bool Line::logged() const {
  static const LazyRE2 kLevel = {R"([WIVD]\d|WARNING|DEBUG)", RE2::Latin1};
  return RE2::PartialMatch({margin.data(), margin.size()}, *kLevel);
}

Line WithoutMargin(absl::string_view line) {
  while (!line.empty() && (line.back() == ' ' || line.back() == '\t')) line.remove_suffix(1);
  while (!line.empty() && line.front() == ' ') line.remove_prefix(1);
  SkipJobAndStep(line);
  const absl::string_view margin = TakeMargin(line);
  const bool marked = line == "E" || absl::StartsWith(line, "E ") || absl::StartsWith(line, "E\t");
  if (marked) {
    line.remove_prefix(1);
    TakeMargin(line);
  }
  // A traceback in a comment, below the code that raised it.
  if (absl::StartsWith(line, "# ") && absl::StartsWith(absl::StripLeadingAsciiWhitespace(line.substr(1)), "File \""))
    line = absl::StripLeadingAsciiWhitespace(line.substr(1));
  // A paste in backticks. One at the end of a message may be the message's own.
  if (const size_t ticks = Leading(line, [](char c) { return c == '`'; });
      ticks > 0 && line.find_first_of(": ") != absl::string_view::npos) {
    line.remove_prefix(ticks);
  }
  return {.text = line, .margin = margin, .stream = StreamOf(margin), .marked = marked};
}

}  // namespace matchstick
