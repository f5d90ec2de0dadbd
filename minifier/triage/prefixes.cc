#include "minifier/triage/prefixes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "minifier/triage/lines.h"
#include "minifier/triage/plain_text.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

constexpr size_t kLongestPrefix = 300;
constexpr size_t kLinesAround = 4;
// A prefix has ended after this many lines that lack it.
constexpr int kLinesWithout = 40;
constexpr int kMostNestedPrefixes = 3;
constexpr size_t kMostProcesses = 4000;

struct LineStart {
  const char* pattern;
  const char* sign;  // Four bytes that every match has.
};

// What a program prints only at the start of a line.
constexpr auto kLineStarts = std::to_array<LineStart>({
    {R"((?:Original |Exception Group )?Traceback \(most recent call last\):)", "(mos"},
    {R"(File "[^"\n]{1,400}", line \d)", "le \""},
    {"During handling of the", "Duri"},
    {"The above exception was", "abov"},
    {"_ _ _ _ _ _ ", "_ _ "},
    {R"(--+> +\d+ )", "--> "},
    {R"(_{3,} [\w.])", "___ "},
    {R"((?:FAILED|ERROR) [^\s:]+\.py::)", "py::"},
    {"Fatal Python error: ", "Fata"},
    {"PyTorch version: ", "PyTo"},
    {R"(torch\._dynamo hit config\.)", "o hi"},
    {"WON'T CONVERT ", "WON'"},
    {"terminate called ", "rmin"},
    {"Segmentation fault", "Segm"},
    {R"(Aborted +\(core)", "Abor"},
    {R"(Killed\b)", "Kill"},
});
// Prose and source code have these in the middle of a line too.
constexpr auto kExceptionStarts = std::to_array<LineStart>({
    {R"(torch\._\w+\.exc\.\w+: +[^\s#])", "exc."},
    {R"((?:\w+\.)*[A-Z]\w*Error: +[^\s#])", "ror:"},
    {R"((?:\w+\.)*[A-Z]\w*Exception: +[^\s#])", "Exce"},
});

std::string AnyOfStarts(absl::Span<const LineStart> starts) {
  return absl::StrJoin(starts, "|", [](std::string* text, const LineStart& start) { *text += start.pattern; });
}

// Nearly no line of a long log has a sign, and looking for those is several times faster than the patterns' automaton.
class StartSigns {
 public:
  StartSigns() {
    for (const LineStart& start : kLineStarts) marked_.at(SlotOf(start.sign)) = true;
    for (const LineStart& start : kExceptionStarts) marked_.at(SlotOf(start.sign)) = true;
  }

  // Drops the lines before the first that may have one. False if none does.
  bool SkipToLine(absl::string_view& text) const {
    const char* const bytes = text.data();
    for (size_t at = 0, size = text.size(); at + sizeof(uint32_t) <= size; ++at) {
      if (!marked_[SlotOf(bytes + at)]) continue;
      text.remove_prefix(text.substr(0, at).rfind('\n') + 1);
      return true;
    }
    return false;
  }

 private:
  static size_t SlotOf(const char* bytes) {
    uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof(word));
    return (word * 0x9E3779B1U) >> 17;
  }

  std::array<bool, 1 << 15> marked_ = {};
};

bool IsFieldByte(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// A field, such as a time, a host or a path; or else one mark. Empty at the end of the line.
absl::string_view TakeField(absl::string_view& line) {
  size_t start = 0;
  while (start < line.size() && absl::ascii_isblank(line[start])) ++start;
  size_t end = std::min(start + 1, line.size());
  if (start < end && IsFieldByte(line[start])) {
    const auto joins = [](char c) { return c == '.' || c == '-' || c == '/' || c == '+'; };
    while (end < line.size() &&
           (IsFieldByte(line[end]) || (joins(line[end]) && end + 1 < line.size() && IsFieldByte(line[end + 1])))) {
      ++end;
    }
  }
  const absl::string_view field = line.substr(start, end - start);
  line.remove_prefix(end);
  return field;
}

bool IsWordField(absl::string_view field) { return IsFieldByte(field[0]) && !absl::ascii_isdigit(field[0]); }

// Whether they are two values of one field: numbers, levels, streams, dates, ids, or names that differ in digits.
bool AreAlikeFields(absl::string_view left, absl::string_view right) {
  static const std::array<LazyRE2, 4> kFamilies = {{
      {R"((?i)trace|debug|info|notice|warn(?:ing)?|err(?:or)?|critical|fatal|(?:std)?(?:out|err))"},
      {R"([A-Z]\d*)"},
      {R"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M)"},
      {R"([\da-f-]{7,})"},
  }};
  if (left == right || (absl::ascii_isdigit(left[0]) && absl::ascii_isdigit(right[0]))) return true;
  if (!IsFieldByte(left[0]) || !IsFieldByte(right[0])) return false;
  const auto stem = [](absl::string_view field) { return field.substr(0, field.find_last_not_of("0123456789") + 1); };
  return stem(left) == stem(right) || std::ranges::any_of(kFamilies, [&](const LazyRE2& family) {
           return RE2::FullMatch({left.data(), left.size()}, *family) &&
                  RE2::FullMatch({right.data(), right.size()}, *family);
         });
}

class LinePrefix {
 public:
  explicit LinePrefix(absl::string_view sample) : sample_(sample) {
    for (absl::string_view rest = sample_, field; !(field = TakeField(rest)).empty();) {
      fields_.emplace_back(field);
      ends_.push_back(sample_.size() - rest.size());
      landmarks_ +=
          static_cast<int>(!IsWordField(field) || field.find_first_of("0123456789/") != absl::string_view::npos);
    }
  }

  size_t size() const { return fields_.size(); }
  const std::string& sample() const { return sample_; }
  // How many numbers, ids and marks it has. Words alone could be those of a sentence.
  int landmarks() const { return landmarks_; }
  absl::string_view First(size_t count) const {
    return absl::string_view(sample_).substr(0, count == 0 ? 0 : ends_[count - 1]);
  }

  // Takes as many of its fields off the line as that shares, and returns their number.
  size_t TakeShared(absl::string_view& line) const {
    constexpr int kEnoughForAnyNames = 3;
    size_t shared = 0;
    absl::string_view rest = line;
    for (size_t i = 0; i < fields_.size(); ++i) {
      const absl::string_view field = TakeField(rest);
      if (field.empty()) break;
      if (AreAlikeFields(fields_[i], field)) {
        shared = i + 1;
        line = rest;
      } else if (landmarks_ < kEnoughForAnyNames || !IsWordField(fields_[i]) || !IsWordField(field)) {
        break;
      }
    }
    return shared;
  }

  // The prefix as this line has it, or nothing.
  absl::string_view On(absl::string_view line) const {
    absl::string_view rest = line;
    return line.substr(0, TakeShared(rest) < size() ? 0 : line.size() - rest.size());
  }

 private:
  std::string sample_;
  std::vector<std::string> fields_;
  std::vector<size_t> ends_;
  int landmarks_ = 0;
};

// Ranks, the levels of TORCH_LOGS and pytest's marks mean something, and only some lines have them. So they stay.
absl::string_view BeforeKnownMargin(absl::string_view lead) {
  static const LazyRE2 kRank = {R"(^\s*\d{1,4}: *$)"};
  if (RE2::PartialMatch({lead.data(), lead.size()}, *kRank)) return {};
  for (absl::string_view rest = lead; !rest.empty(); TakeField(rest)) {
    const absl::string_view margin = absl::StripLeadingAsciiWhitespace(rest);
    if (margin.empty()) break;
    const char first = margin[margin[0] == '[' && margin.size() > 1 ? 1 : 0];
    if (absl::ascii_isdigit(first) || (absl::ascii_islower(margin[0]) && !absl::StartsWith(margin, "torch"))) continue;
    if (!absl::StrContains(margin, '\t') && WithoutMargin(margin).text.empty())
      return lead.substr(0, lead.size() - rest.size());
  }
  return lead;
}

// Takes the last line off `above`, which ends with a line end.
absl::string_view TakeLastLine(absl::string_view& above) {
  above.remove_suffix(1);
  const absl::string_view line = above.substr(above.rfind('\n') + 1);
  above.remove_suffix(line.size());
  return line;
}

// How many of the lead's fields two of the lines around have too, or the one line if there is no other.
size_t FieldsSharedAround(const LinePrefix& lead, absl::string_view above, absl::string_view below) {
  std::vector<size_t> counts;
  const auto count = [&](absl::string_view line) {
    if (!line.empty()) counts.push_back(lead.TakeShared(line));
  };
  while (!above.empty() && counts.size() < kLinesAround) count(TakeLastLine(above));
  for (const size_t most = counts.size() + kLinesAround; !below.empty() && counts.size() < most;)
    count(TakeLine(below));
  std::ranges::sort(counts, std::greater());
  return counts.empty() ? 0 : counts[std::min<size_t>(1, counts.size() - 1)];
}

std::optional<LinePrefix> LearnPrefix(absl::string_view lead, absl::string_view start, absl::string_view above,
                                      absl::string_view below) {
  static const RE2& line_start = *new RE2(AnyOfStarts(kLineStarts), RE2::Latin1);
  if (std::ranges::none_of(lead, absl::ascii_isalnum)) return std::nullopt;
  const LinePrefix whole(BeforeKnownMargin(lead.substr(0, kLongestPrefix)));
  if (whole.size() == 0) return std::nullopt;
  // A progress bar or a shell may have begun the line, so that only the start of the lead is the prefix.
  LinePrefix prefix(BeforeKnownMargin(whole.First(FieldsSharedAround(whole, above, below))));
  if (std::ranges::none_of(prefix.sample(), absl::ascii_isalnum)) return std::nullopt;
  const bool sure = RE2::FullMatch({start.data(), start.size()}, line_start);
  const bool all = prefix.size() == whole.size();
  const bool enough = sure ? all || prefix.size() > 1 : all && prefix.landmarks() > 0;
  return enough ? std::optional(std::move(prefix)) : std::nullopt;
}

// Numbers the processes that prefixes name: ranks, pods, containers and pids.
class ProcessLabels {
 public:
  static absl::string_view NameIn(absl::string_view prefix) {
    static const LazyRE2 kName = {
        R"(\[(?:rank|default|trainer)\d+\]|\[\d+,\d+\]|\bpid=\d+|\[pod/[^\]]+\]|\w\[\d+\]:|^\d{1,4}: |^[\w.-]+[-_]\d+ ?$)",
        RE2::Latin1};
    re2::StringPiece name;
    kName->Match({prefix.data(), prefix.size()}, 0, prefix.size(), RE2::UNANCHORED, &name, 1);
    return absl::StripAsciiWhitespace({name.data(), name.size()});
  }

  std::string LabelFor(absl::string_view prefix) {
    const std::string name(NameIn(prefix));
    if (numbers_.size() == kMostProcesses && !numbers_.contains(name)) return "";
    const size_t number = numbers_.try_emplace(name, numbers_.size()).first->second;
    const std::string label = number == 0 ? "" : absl::StrCat(number, ": ");
    return label.size() <= prefix.size() ? label : "";
  }

 private:
  std::map<std::string, size_t> numbers_;
};

// Whether a blank sets the prefix off, and is no part of a line's indentation.
bool IsSetOff(const LinePrefix& prefix, absl::string_view lines) {
  for (int count = 0; !lines.empty() && count < kLinesWithout; ++count) {
    const absl::string_view line = TakeLine(lines);
    const size_t end = prefix.On(line).size();
    if (end > 0 && end < line.size() && !absl::ascii_isblank(line[end])) return false;
  }
  return true;
}

// Removes the prefix from the lines around the one that `rest` starts with, and leaves `rest` after the last of them.
void RemoveRun(const LinePrefix& prefix, absl::string_view above, absl::string_view& rest, ProcessLabels& labels,
               Rewriter& rewriter) {
  const char* first = rest.data();
  for (int misses = 0; !above.empty() && misses < kLinesWithout;) {
    const absl::string_view line = TakeLastLine(above);
    misses = prefix.On(line).empty() ? misses + 1 : 0;
    if (misses == 0) first = line.data();
  }
  const bool named = !ProcessLabels::NameIn(prefix.sample()).empty();
  if (named) labels.LabelFor(prefix.sample());
  absl::string_view lines(first, rest.end() - first);
  const bool set_off = IsSetOff(prefix, lines);
  TakeLine(rest);
  for (int misses = 0; !lines.empty() && misses < kLinesWithout;) {
    const absl::string_view line = TakeLine(lines);
    absl::string_view found = prefix.On(line);
    misses = found.empty() ? misses + 1 : 0;
    if (found.empty()) continue;
    if (set_off && found.size() < line.size() && absl::ascii_isblank(line[found.size()]))
      found = line.substr(0, found.size() + 1);
    rewriter.Replace(found, named ? labels.LabelFor(found) : "");
    if (lines.data() > rest.data()) rest = lines;
  }
}

// Whether it found any.
bool RemoveOuterPrefixes(std::string& text, ProcessLabels& labels) {
  static const RE2& starts = *new RE2(AnyOfStarts(kLineStarts) + "|" + AnyOfStarts(kExceptionStarts), RE2::Latin1);
  static const StartSigns signs;
  Rewriter rewriter(text);
  const char* untouched = text.data();
  absl::string_view rest = text;
  while (signs.SkipToLine(rest)) {
    const absl::string_view above(untouched, rest.data() - untouched);
    absl::string_view below = rest;
    const absl::string_view line = TakeLine(below);
    re2::StringPiece start;
    const bool bare = absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "File \"");
    if (bare || !starts.Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED, &start, 1)) {
      rest = below;
      continue;
    }
    const absl::string_view lead = line.substr(0, start.data() - line.data());
    if (const std::optional<LinePrefix> prefix = LearnPrefix(lead, {start.data(), start.size()}, above, below)) {
      RemoveRun(*prefix, above, rest, labels, rewriter);
      untouched = rest.data();
    } else {
      rest = below;
    }
  }
  const bool found = untouched != text.data();
  rewriter.Finish();
  return found;
}

}  // namespace

void RemovePrefixes(std::string& text) {
  ProcessLabels labels;
  for (int depth = 0; depth < kMostNestedPrefixes && RemoveOuterPrefixes(text, labels); ++depth) {
  }
}

}  // namespace matchstick
