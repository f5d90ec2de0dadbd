#include "minifier/emit/disclosure.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/emit/emit_script.h"
#include "support/text.h"

namespace matchstick {
namespace {

Lines CodeDisclosed(const Case& subject) {
  int64_t lines = 0;
  bool paths = false;
  for (const Definition& definition : EmitScript(subject).definitions) {
    if (std::ranges::count(subject.definitions, definition) == 0) continue;
    const bool path =
        absl::StrContains(definition.text, "sys.path.") || absl::StrContains(definition.text, "load_library(");
    paths |= path;
    if (!definition.text.starts_with("import ") && (subject.source_level || !path))
      lines += 1 + std::ranges::count(definition.text, '\n');
  }
  Lines parts;
  if (!subject.source_level) parts.push_back(SizeText(subject) + " with their names and sizes");
  if (lines > 0) parts.push_back(Count(lines, "line") + " of source and of the objects that it uses");
  if (paths) parts.emplace_back("paths on this machine");
  for (const auto& [name, value] : subject.environment) parts.push_back("the value of " + name);
  return parts;
}

std::string ValuesDisclosed(const Case& subject) {
  int64_t spelt = 0;
  int64_t stored = 0;
  for (const auto& [name, views] : InputViews(subject)) {
    const Storage& storage = subject.storages.at(name);
    spelt += storage.fill.kind == Fill::Kind::kLiteral ? storage.size : std::ssize(storage.fill.spots);
    stored += storage.fill.kind == Fill::Kind::kRecorded ? storage.size : 0;
  }
  if (spelt + stored == 0) return "no values of its input tensors but their range";
  return absl::StrCat(Count(spelt + stored, "value"), " of its input tensors",
                      stored == 0 ? "" : absl::StrCat(", ", stored, " of them in data/"));
}

}  // namespace

std::string Disclosure(const Case& subject) {
  Lines parts = CodeDisclosed(subject);
  parts.push_back(ValuesDisclosed(subject));
  return absl::StrJoin(parts, "; ");
}

}  // namespace matchstick
