#include "minifier/report/fixes_file.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "minifier/emit/python_text.h"
#include "minifier/emit/templates.h"
#include "minifier/report/wording.h"
#include "re2/re2.h"
#include "support/text.h"

namespace matchstick {
namespace {

constexpr size_t kRemarkWidth = 300;
constexpr const char* kBetweenFunctions = "\n\n\n";

std::string EntryText(const FixEntry& entry, const std::string& name) {
  Lines body;
  for (const std::string& remark : {entry.culprits.empty() ? "" : "The culprit is " + entry.culprits,
                                    entry.workaround.words, entry.workaround.cost, entry.workaround.gain}) {
    if (!remark.empty()) body.push_back("# " + PrintableLine(Anonymous(Sentence(remark)), kRemarkWidth));
  }
  Append(body, absl::StrSplit(entry.workaround.fix, '\n'));
  return absl::StrCat("@fix(\n    reason=", Quote(PrintableLine(Anonymous(entry.reason), kRemarkWidth)),
                      ",\n    repro=", Quote(entry.repro), ",\n    found_on=", Quote(entry.torch), ",\n)\ndef ", name,
                      "() -> None:\n", absl::StrJoin(Indented(body), "\n"));
}

}  // namespace

std::string FixesText(const EarlierFixes& earlier, const std::vector<FixEntry>& entries) {
  Lines parts;
  int number = 0;
  for (const FixEntry& entry : entries) {
    while (earlier.functions.contains(absl::StrCat("workaround_", ++number))) {
    }
    parts.push_back(EntryText(entry, absl::StrCat("workaround_", number)));
  }
  // The template is a header and then functions, each of which uses only those above it.
  const Lines functions = absl::StrSplit(absl::StripTrailingAsciiWhitespace(kFixesTemplate), kBetweenFunctions);
  for (size_t i = functions.size(); --i > 0;) {
    const size_t start = functions[i].find("def ") + std::strlen("def ");
    const std::string name = functions[i].substr(start, functions[i].find('(', start) - start);
    const bool used =
        std::ranges::any_of(parts, [&](const std::string& part) { return absl::StrContains(part, name + "("); });
    if (used && !earlier.functions.contains(name)) parts.insert(parts.begin(), functions[i]);
  }
  // A linter may have removed the imports that were not used so far.
  Lines imports = absl::StrSplit(functions[0], '\n');
  std::erase_if(imports, [&](const std::string& line) {
    return (!line.starts_with("import ") && !line.starts_with("from ")) ||
           RE2::PartialMatch(earlier.text, "(?m)^" + RE2::QuoteMeta(line) + "\\s*$");
  });
  if (!earlier.text.empty() && !imports.empty() && parts.size() > entries.size())
    parts.insert(parts.begin(), absl::StrJoin(imports, "\n"));
  parts.emplace(parts.begin(), earlier.text.empty() ? functions[0] : absl::StripTrailingAsciiWhitespace(earlier.text));
  return absl::StrJoin(parts, kBetweenFunctions) + "\n";
}

}  // namespace matchstick
