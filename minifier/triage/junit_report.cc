#include "minifier/triage/junit_report.h"

#include <expat.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/triage/plain_text.h"
#include "re2/re2.h"

namespace matchstick {
namespace {

// It allows no DOCTYPE, so the document defines no entities, and its text is no longer than itself.
bool IsJunit(absl::string_view text) {
  static const LazyRE2 kStart = {R"(^(?:\xEF\xBB\xBF)?\s*(?:<\?[^>]*>\s*|<!--[^>]*>\s*)*<test(?:suites?|case)[\s>/])",
                                 RE2::Latin1};
  return RE2::PartialMatch({text.data(), text.size()}, *kStart);
}

std::string AttributeNamed(const char** attributes, absl::string_view name) {
  for (; *attributes != nullptr; attributes += 2) {
    if (*attributes == name) return attributes[1];
  }
  return "";
}

bool IsFailureElement(absl::string_view name) {
  return name == "failure" || name == "error" || absl::EndsWith(name, "Failure") || absl::EndsWith(name, "Error");
}

struct JunitLog {
  void Open(absl::string_view name, const char** attributes) {
    // A skipped test's text is the failure that was expected of it.
    if (name == "skipped") skipping = true;
    if (name == "testcase") log += kPageBreak;
    if (!IsFailureElement(name)) return;
    content.clear();
    const std::string type = AttributeNamed(attributes, "type");
    summary = AttributeNamed(attributes, "message");
    if (!type.empty() && !absl::StrContains(summary.substr(0, summary.find(' ')), type))
      summary = absl::StrCat(type, ": ", summary);
  }

  void Close(absl::string_view name) {
    const std::string text = std::exchange(content, {});
    const std::string said = std::exchange(summary, {});
    if (std::exchange(skipping, false) || (absl::StripAsciiWhitespace(text).empty() && said.empty())) return;
    // Only its heading says that the lines of pytest's form are listed source, and here it has none.
    const bool bare = absl::StrContains(text, "\nE  ") && !absl::StrContains(text, "___ ");
    if (IsFailureElement(name) && bare) log += "___ test ___\n";
    absl::StrAppend(&log, absl::StripAsciiWhitespace(text).empty() ? said : text, "\n", std::string(40, '='), "\n");
  }

  std::string log;
  std::string content;  // Of the element at hand.
  std::string summary;  // What its attributes say, which stands in for content that is missing.
  bool skipping = false;
};

}  // namespace

absl::Status UnwrapJunit(std::string& text) {
  if (!IsJunit(text)) return absl::OkStatus();
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate("UTF-8"), XML_ParserFree);
  JunitLog junit;
  XML_SetUserData(parser.get(), &junit);
  XML_SetElementHandler(
      parser.get(),
      [](void* log, const char* name, const char** attributes) { static_cast<JunitLog*>(log)->Open(name, attributes); },
      [](void* log, const char* name) { static_cast<JunitLog*>(log)->Close(name); });
  XML_SetCharacterDataHandler(parser.get(), [](void* log, const char* characters, int count) {
    static_cast<JunitLog*>(log)->content.append(characters, count);
  });
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), /*isFinal=*/1) != XML_STATUS_OK) {
    return absl::DataLossError(absl::StrCat("it is damaged XML (", XML_ErrorString(XML_GetErrorCode(parser.get())),
                                            " in line ", XML_GetCurrentLineNumber(parser.get()),
                                            "). Fetch it again, or pass the log of the tests."));
  }
  text = std::move(junit.log);
  return absl::OkStatus();
}

}  // namespace matchstick
