#include "minifier/triage/plain_text.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace matchstick {
namespace {

constexpr absl::string_view kNoBreakSpace = "\xC2\xA0";

// The length of the colour code that `text` starts with at its bracket. A paste often loses the escape before it.
size_t ColourCodeLength(absl::string_view text, bool escaped) {
  size_t end = 1;
  while (end < text.size() && (absl::ascii_isdigit(text[end]) || text[end] == ';' || text[end] == '?')) ++end;
  if (end == text.size()) return 0;
  return (escaped ? absl::ascii_isalpha(text[end]) : end > 1 && text[end] == 'm') ? end + 1 : 0;
}

size_t EscapeLength(absl::string_view before) {
  for (const absl::string_view escape : {"\x1B", "␛", "\uFFFD", "^[", "#x1B", "#033"}) {
    if (!before.empty() && before.back() == escape.back() && absl::EndsWith(before, escape)) return escape.size();
  }
  return 0;
}

// What to do at a byte: drop `behind` bytes before it, and put `with` in the place of `length` from it on.
struct TextSplice {
  size_t behind = 0;
  size_t length = 0;
  absl::string_view with;
};

// Asks `splice_at` at each `byte`, with the text before and from there. The text never grows.
void SpliceEach(std::string& text, char byte, auto splice_at) {
  absl::string_view rest = text;
  char* out = text.data();
  const auto keep = [&](size_t length) {
    out = out == rest.data() ? out + length : std::copy_n(rest.data(), length, out);
    rest.remove_prefix(length);
  };
  for (size_t at = rest.find(byte); at != absl::string_view::npos; at = rest.find(byte)) {
    keep(at);
    const TextSplice splice = splice_at(absl::string_view(text.data(), out - text.data()), rest);
    if (splice.length == 0) keep(1);
    rest.remove_prefix(splice.length);
    out = std::copy(splice.with.begin(), splice.with.end(), out - splice.behind);
  }
  keep(rest.size());
  text.resize(out - text.data());
}

void Shorten(std::string& text, absl::string_view words, absl::string_view with) {
  SpliceEach(text, words[0], [&](absl::string_view /*before*/, absl::string_view rest) {
    return absl::StartsWith(rest, words) ? TextSplice{0, words.size(), with} : TextSplice();
  });
}

TextSplice Unescaped(absl::string_view /*before*/, absl::string_view rest) {
  constexpr absl::string_view kEscaped = "nrt\"'\\";
  constexpr absl::string_view kMeant = "\r\r\t\"'\\";
  if (absl::StartsWith(rest, "\\u001b")) return {0, 6, "\x1B"};
  const size_t which = rest.size() < 2 ? absl::string_view::npos : kEscaped.find(rest[1]);
  return which == absl::string_view::npos ? TextSplice() : TextSplice{0, 2, kMeant.substr(which, 1)};
}

// JSON logs, torchrun's error files and `repr` put a whole traceback on one line.
void Unfold(std::string& text) {
  constexpr absl::string_view kFolded = "call last):\\n";
  absl::string_view rest = text;
  for (size_t at = FindWords(rest, kFolded); at != absl::string_view::npos; at = FindWords(rest, kFolded)) {
    rest.remove_prefix(rest.rfind('\n', at) + 1);
    const absl::string_view folded = TakeLine(rest);
    std::string line(folded);
    SpliceEach(line, '\\', Unescaped);
    line.resize(folded.size(), ' ');
    std::copy(line.begin(), line.end(), text.begin() + (folded.data() - text.data()));
  }
}

}  // namespace

bool IsBinary(absl::string_view bytes) {
  constexpr size_t kBytesToTell = 8000;
  return absl::StrContains(bytes.substr(0, kBytesToTell), '\0');
}

void Normalize(std::string& text) {
  const bool only_returns = !absl::StrContains(text, '\n');
  SpliceEach(text, '\r', [&](absl::string_view /*before*/, absl::string_view rest) {
    if (only_returns) return TextSplice{0, 1, "\n"};
    return rest.size() == 1 || rest[1] == '\n' || rest[1] == '\r' ? TextSplice{0, 1} : TextSplice();
  });
  Unfold(text);
  SpliceEach(text, '[', [](absl::string_view before, absl::string_view rest) {
    const size_t escape = EscapeLength(before);
    const size_t code = ColourCodeLength(rest, escape > 0);
    return code > 0 ? TextSplice{escape, code} : TextSplice();
  });
  Shorten(text, "\x1B(B", "");
  Shorten(text, kByteOrderMark, "");  // Joined files have one each.
  Shorten(text, kNoBreakSpace, " ");
}

size_t FindWords(absl::string_view text, absl::string_view words) {
  // memmem gains by skipping ahead, which it cannot for a few marks.
  if (words.size() <= 4) return text.find(words);
  const void* found = text.empty() ? nullptr : memmem(text.data(), text.size(), words.data(), words.size());
  return found == nullptr ? absl::string_view::npos : static_cast<const char*>(found) - text.data();
}

absl::string_view TakeLine(absl::string_view& rest, char end) {
  const absl::string_view line = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

void Rewriter::Replace(absl::string_view part, absl::string_view with) {
  const size_t kept = part.data() - text_.data() - read_;
  if (written_ != read_) std::memmove(text_.data() + written_, text_.data() + read_, kept);
  std::copy(with.begin(), with.end(), text_.data() + written_ + kept);
  read_ += kept + part.size();
  written_ += kept + with.size();
}

void Rewriter::Finish() { text_.erase(written_, read_ - written_); }

}  // namespace matchstick
