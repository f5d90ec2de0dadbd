// Exceptions in the middle of a line, as a title, a sentence, a comment or an unknown logger has them.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "minifier/triage/clues.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

constexpr std::array<std::pair<absl::string_view, absl::string_view>, 5> kQuotationMarks = {
    {{"`", "`"}, {"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}};

absl::string_view NameAtEnd(absl::string_view text) {
  const auto start = std::find_if_not(text.rbegin(), text.rend(),
                                      [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; });
  return text.substr(text.rend() - start);
}

// Far faster than a pattern, which matters since most lines of a log have a colon.
bool MayNameException(absl::string_view name) {
  return absl::EndsWith(name, "Error") || absl::EndsWith(name, "Exception") || absl::EndsWith(name, "Failed") ||
         absl::StartsWith(name, "torch._");
}

// In code, a string follows a bracket or a prefix. In prose, a quotation follows a space.
bool Introduces(absl::string_view lead) {
  static const LazyRE2 kEnd = {R"((?:(?:^|\s)(?:[`"']|“|‘)|(?:[]:#]|\b(?:raise[ds]|with|got|gets?|throws)) )$)",
                               RE2::Latin1};
  constexpr size_t kLongest = 16;
  lead.remove_prefix(lead.size() - std::min(lead.size(), kLongest));
  return RE2::PartialMatch({lead.data(), lead.size()}, *kEnd);
}

// A quotation opens before the exception, or around its message.
absl::string_view Unquoted(absl::string_view lead, absl::string_view message) {
  for (const auto& [opening, closing] : kQuotationMarks) {
    if (absl::EndsWith(lead, opening)) return message.substr(0, message.find(closing));
  }
  for (const auto& [opening, closing] : kQuotationMarks) {
    const size_t end = message.find(closing, opening.size());
    if (!absl::StartsWith(message, opening) || end == absl::string_view::npos) continue;
    // The sentence goes on.
    if (absl::StartsWith(message.substr(end + closing.size()), ",")) return message.substr(0, end + closing.size());
  }
  return message;
}

}  // namespace

Clue QuotedException(absl::string_view line) {
  static const LazyRE2 kQualified = {R"(torch\._\w+\.exc\.[A-Z]\w+)"};
  static const LazyRE2 kBare = {R"([A-Z]\w*(?:Error|Exception)|BackendCompilerFailed)"};
  for (size_t colon = line.find(':'); colon < line.size() - 1; colon = line.find(':', colon + 1)) {
    if (line[colon + 1] != ' ') continue;
    const absl::string_view name = NameAtEnd(line.substr(0, colon));
    if (!MayNameException(name)) continue;
    const absl::string_view lead = line.substr(0, colon - name.size());
    const absl::string_view message = absl::StripLeadingAsciiWhitespace(line.substr(colon + 1));
    const bool qualified = RE2::FullMatch({name.data(), name.size()}, *kQualified);
    if (absl::StartsWith(message, "#")) return {};
    if (!qualified && !(RE2::FullMatch({name.data(), name.size()}, *kBare) && Introduces(lead))) continue;
    // Only a name in full is sure to be the start of a line that a logger has added to.
    return {
        .role = Role::kQuotedException, .name = name, .value = Unquoted(lead, message), .lead = qualified ? lead : ""};
  }
  return {};
}

}  // namespace matchstick
