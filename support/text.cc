#include "support/text.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "support/machine.h"

namespace matchstick {
namespace {

// One backtick longer than any run of them in the text.
std::string Backticks(const std::string& text, size_t least) {
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  return std::string(least, '`');
}

std::set<std::string> UserNames() {
  const passwd* account = getpwuid(getuid());
  std::set<std::string> names = {GetEnv("USER"), GetEnv("LOGNAME"), account != nullptr ? account->pw_name : ""};
  names.erase("");
  // An account of that name gives nobody away, and PyTorch's own paths must stay as they are.
  names.erase("torch");
  return names;
}

// As it is set, with its links resolved, and each as a page spells it. The longest comes first.
std::vector<std::string> HomeSpellings() {
  std::error_code ignored;
  const std::string home = GetEnv("HOME");
  const std::string real = std::filesystem::canonical(home, ignored);
  std::vector<std::string> spellings = {home, real, Escaped(home), Escaped(real)};
  std::erase_if(spellings, [](const std::string& folder) { return folder.size() <= 1; });
  std::ranges::sort(spellings, std::greater(), &std::string::size);
  return spellings;
}

}  // namespace

std::string Printable(const std::string& text) {
  static const LazyRE2 kRun = {R"(((?:[^\p{Cc}\p{Cf}\p{Cs}\x{FFFE}\x{FFFF}]|[\n\t])+))"};
  if (std::all_of(text.begin(), text.end(), [](char c) { return absl::ascii_isprint(c) || c == '\n'; })) return text;
  std::string printable;
  re2::StringPiece rest(text);
  for (re2::StringPiece run; RE2::FindAndConsume(&rest, *kRun, &run);) printable.append(run.data(), run.size());
  return printable;
}

std::string PrintableLine(const std::string& text, size_t width) {
  std::string line = absl::StrReplaceAll(Printable(text), {{"\n", " "}, {"\t", " "}});
  size_t characters = 0;
  size_t kept = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if ((static_cast<unsigned char>(line[at]) & 0xC0) == 0x80) continue;
    if (++characters == width) kept = at;
    if (characters > width) return line.substr(0, kept) + "…";
  }
  return line;
}

std::string OneLine(const std::string& text, size_t limit) {
  std::string line = text.substr(0, limit + 1);
  std::replace_if(line.begin(), line.end(), absl::ascii_iscntrl, ' ');
  if (line.size() > limit) {
    while (limit > 0 && (static_cast<unsigned char>(line[limit]) & 0xC0) == 0x80) --limit;
    line = line.substr(0, limit) + "...";
  }
  absl::StripAsciiWhitespace(&line);
  return line;
}

std::string SecondsText(double seconds) {
  const double number = seconds < 1 ? 1e3 * seconds : seconds;
  return absl::StrFormat("%.*f %s", number < 1 ? 2 : number < 100 ? 1 : 0, number, seconds < 1 ? "ms" : "s");
}

std::string BytesText(int64_t bytes) {
  constexpr double kGibibyte = 1 << 30;
  const double gibibytes = static_cast<double>(bytes) / kGibibyte;
  if (bytes > 0 && bytes < (1 << 20)) return absl::StrCat(bytes >> 10, " KiB");
  return gibibytes >= 1 ? absl::StrFormat("%.1f GiB", gibibytes) : absl::StrCat(bytes >> 20, " MiB");
}

std::string Count(int64_t number, const std::string& noun) {
  return absl::StrCat(number, " ", noun, number == 1 ? "" : "s");
}

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string ShellWord(const std::string& word) {
  if (RE2::FullMatch(word, R"([\w@%+=:,./-]+)")) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string CodeSpan(const std::string& text) {
  constexpr size_t kWidth = 600;
  const std::string line = PrintableLine(text, kWidth);
  const std::string ticks = Backticks(line, 1);
  const char* gap = ticks.size() > 1 || line.empty() ? " " : "";
  return absl::StrCat(ticks, gap, line, gap, ticks);
}

std::string CodeBlock(const std::string& text, const std::string& language) {
  const std::string lines = Printable(text);
  const std::string fence = Backticks(lines, 3);
  return absl::StrCat(fence, language, "\n", lines, absl::EndsWith(lines, "\n") ? "" : "\n", fence, "\n\n");
}

std::string Anonymous(const std::string& text) {
  static const LazyRE2 kEnvironment = {R"((^|[^\w./~-])(?:/[\w.@+-]+)+(/lib(?:64)?/python[\d.]+t?/))", RE2::Latin1};
  static const LazyRE2 kHome = {
      R"((^|[^\w./~]|[\s=]-\w)(?:(?:/[\w.-]+){0,3}?/(?:z?home\d*|[Uu]sers)/[^/\s"'`:,)<>&]+|/root\b)"
      R"(|[A-Za-z]:\\+Users\\+[^\\"'`<>&\n]+))",
      RE2::Latin1};
  static const LazyRE2 kCache = {R"(\b(torchinductor_|pytest-of-)[\w.@-]+)", RE2::Latin1};
  std::string anonymous = text;
  RE2::GlobalReplace(&anonymous, *kEnvironment, R"(\1...\2)");
  for (const std::string& home : HomeSpellings()) {
    const std::string folder = RE2::QuoteMeta(std::string(absl::StripSuffix(home, "/")));
    RE2::GlobalReplace(&anonymous, RE2(absl::StrCat(R"((^|[^\w./~]|[\s=]-\w))", folder, R"(([^\w.-]|$))"), RE2::Latin1),
                       R"(\1~\2)");
  }
  RE2::GlobalReplace(&anonymous, *kHome, R"(\1~)");
  RE2::GlobalReplace(&anonymous, *kCache, R"(\1user)");
  // Only in a folder's name or before a host: a name may also be a word of the code.
  for (const std::string& user : UserNames()) {
    const std::string name = RE2::QuoteMeta(user);
    RE2::GlobalReplace(
        &anonymous,
        RE2(absl::StrCat(R"((/(?:[\w.-]*[_.-])?))", name, R"(((?:[_.-][\w.-]*)?/|(?:[_-][\w-]*)?["'&]))"), RE2::Latin1),
        R"(\1user\2)");
    RE2::GlobalReplace(&anonymous, RE2(absl::StrCat(R"(\b)", name, R"(@(\w))"), RE2::Latin1), R"(user@\1)");
  }
  return anonymous;
}

std::string Abridged(const std::string& text, size_t bytes) {
  if (text.size() <= bytes) return text;
  // The end of a traceback says more than its start.
  const size_t head = text.rfind('\n', bytes / 3) + 1;
  const size_t from = text.size() - 2 * bytes / 3;
  const size_t line_end = text.find('\n', from);
  const size_t tail = line_end == std::string::npos || line_end + 1 == text.size() ? from : line_end + 1;
  const auto left_out = std::count(text.begin() + head, text.begin() + tail, '\n');
  return absl::StrCat(text.substr(0, head), "# [", left_out, " lines are left out here]\n", text.substr(tail));
}

}  // namespace matchstick
