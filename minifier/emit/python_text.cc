#include "minifier/emit/python_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "support/document.h"

namespace matchstick {
namespace {

constexpr const char* kKeywords =
    "False None True and as assert async await break class continue def del elif else except finally for from global "
    "if import in is lambda nonlocal not or pass raise return try while with yield";
constexpr const char* kUsedByScripts =
    "abs all any bool complex dict float getattr int len list max min pow print range round set setattr slice str sum "
    "tuple type torch math operator os pathlib resource faulthandler forward compiled run fn load expected actual";

bool IsNamePart(unsigned char c) { return absl::ascii_isalnum(c) || c == '_'; }

}  // namespace

// Every escape that JSON writes means the same in Python.
std::string Quote(const std::string& text) { return DumpJson(text); }

bool IsKeyword(const std::string& name) {
  static const auto& keywords = *new absl::flat_hash_set<std::string>(absl::StrSplit(kKeywords, ' '));
  return keywords.contains(name);
}

Lines Indented(const Lines& lines) {
  Lines indented;
  for (const std::string& line : lines) indented.push_back(line.empty() ? line : "    " + line);
  return indented;
}

void Append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

void CollectNames(const std::string& code, absl::flat_hash_set<std::string>& names) {
  size_t start = 0;
  size_t last = 0;  // The character before the last word.
  for (size_t at = 0; at <= code.size(); ++at) {
    const unsigned char c = at < code.size() ? code[at] : ' ';
    if (IsNamePart(c) || c >= 0x80) continue;
    if (at > start) names.insert(code.substr(start, at - start));
    if (last < at && code[last] == '.') names.insert(code.substr(last, at - last));
    last = at;
    if (c != '.') start = at + 1;
  }
}

Scope::Scope() : taken_(absl::StrSplit(kUsedByScripts, ' ')) {}

std::string Scope::Take(const std::string& wish) {
  std::string stem = wish;
  std::ranges::replace_if(
      stem, [](unsigned char c) { return !IsNamePart(c); }, '_');
  stem.erase(0, stem.find_first_not_of("_0123456789"));
  stem.erase(stem.find_last_not_of('_') + 1);
  if (stem.empty()) stem = "x";
  std::string name = stem;
  // x_1 is followed by x_2, not x_1_1.
  const size_t digits = stem.find_last_not_of("0123456789");
  if (stem[digits] == '_') stem.erase(digits);
  while (IsKeyword(name) || IsReserved(name) || !taken_.insert(name).second)
    name = absl::StrCat(stem, "_", ++last_suffix_[stem]);
  return name;
}

}  // namespace matchstick
