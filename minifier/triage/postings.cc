// Reports that come wrapped in JSON: the issues that `gh` prints, and Jupyter notebooks.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "minifier/triage/plain_text.h"
#include "minifier/triage/reports.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "support/document.h"

namespace matchstick {
namespace {

// A notebook stores a text as a list of lines.
std::string Field(const nlohmann::json& json, const char* name, const char* line_end = "") {
  std::string text;
  if (!json.contains(name)) return text;
  for (const nlohmann::json& part : json[name]) {
    if (part.is_string()) absl::StrAppend(&text, part.get_ref<const std::string&>(), line_end);
  }
  return text;
}

Posting FromIssue(const std::string& path, const nlohmann::json& issue) {
  Posting posting = {{path, issue.value("number", 0), Field(issue, "title"), Field(issue, "url")},
                     Field(issue, "body")};
  if (issue.contains("comments") && issue["comments"].is_array()) {
    for (const nlohmann::json& comment : issue["comments"])
      absl::StrAppend(&posting.text, kPageBreak, Field(comment, "body"));
  }
  absl::StrAppend(&posting.text, kPageBreak, posting.report.title);
  return posting;
}

std::string NotebookText(const nlohmann::json& cells) {
  static const LazyRE2 kMagic = {R"((?m)^[%!].*)"};
  std::string code;
  std::string printed;
  for (const nlohmann::json& cell : cells) {
    if (!cell.contains("outputs")) continue;
    absl::StrAppend(&code, Field(cell, "source"), "\n");
    printed += kPageBreak;
    for (const nlohmann::json& output : cell["outputs"]) {
      absl::StrAppend(&printed, Field(output, "text"), Field(output, "traceback", "\n"));
    }
  }
  RE2::GlobalReplace(&code, *kMagic, "");
  return absl::StrCat("```python\n", code, "```", printed);
}

// A log may start with a bracket too, or hold a JSON object a line.
bool LooksLikePostings(absl::string_view text) {
  static const LazyRE2 kStart = {R"((?:\x{FEFF})?\s*(?:\[\s*)?\{\s*")"};
  static const LazyRE2 kKey = {R"re("(?:body|cells|comments)"\s*:|^\s*(?:\[\s*)?\{[^{}]*"number"\s*:)re", RE2::Latin1};
  constexpr size_t kBytesToTell = size_t{1} << 16;
  re2::StringPiece start(text.data(), std::min(text.size(), kBytesToTell));
  return RE2::PartialMatch(start, *kKey) && RE2::Consume(&start, *kStart);
}

}  // namespace

absl::StatusOr<std::vector<Posting>> ReadPostings(const std::string& path, const std::string& text) {
  std::vector<Posting> postings;
  if (!LooksLikePostings(text)) return postings;
  bool any_text = false;
  const auto add = [&](const nlohmann::json& json) {
    any_text |= json.contains("cells") || json.contains("body") || json.contains("comments");
    postings.push_back(json.contains("cells") ? Posting{{path}, NotebookText(json["cells"])} : FromIssue(path, json));
  };
  // With --jq '.[]', and from several calls, gh prints a document a line.
  const bool one_a_line =
      absl::StrContains(text, "}\n{") || absl::StrContains(text, "]\n[") || absl::StrContains(text, "}\r\n{");
  for (absl::string_view rest = text; !absl::StripAsciiWhitespace(rest).empty();) {
    const absl::string_view document = one_a_line ? TakeLine(rest) : std::exchange(rest, {});
    const absl::Status status = ReadJson({document.data(), document.size()}, [&](const nlohmann::json& json) {
      json.is_object() ? add(json) : static_cast<void>(std::for_each(json.begin(), json.end(), add));
    });
    if (!status.ok()) {
      return absl::DataLossError(
          absl::StrCat("it is damaged JSON (", status.message(), "), and was read as plain text. Save it again."));
    }
  }
  if (any_text) return postings;
  return absl::InvalidArgumentError("its issues have no text. Ask gh for `--json number,title,url,body,comments`.");
}

}  // namespace matchstick
