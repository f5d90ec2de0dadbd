#include "minifier/triage/json_log.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "minifier/triage/plain_text.h"
#include "nlohmann/json.hpp"
#include "support/document.h"

namespace matchstick {
namespace {

constexpr absl::string_view kTracebackWords = "most recent call last";

struct TextField {
  const char* name;
  bool chunk;  // It holds a piece of the output with its line ends, and not one whole message.
};

constexpr auto kTextFields = std::to_array<TextField>({{"log", true},
                                                       {"data", true},
                                                       {"message", false},
                                                       {"MESSAGE", false},
                                                       {"msg", false},
                                                       {"textPayload", false},
                                                       {"event", false}});

class RecordReader {
 public:
  // Nothing if the line is no record of output.
  std::optional<std::string> Read(absl::string_view line) {
    // The records may be the items of one list.
    line = absl::StripSuffix(absl::StripTrailingAsciiWhitespace(line), ",");
    if (!absl::EndsWith(line, "}")) return std::nullopt;
    std::optional<std::string> printed;
    ReadJson({line.data(), line.size()}, [&](const nlohmann::json& record) { printed = TextOf(record); }).IgnoreError();
    // A traceback that lies deeper in the record is unfolded later.
    if (printed && absl::StrContains(line, kTracebackWords) && !absl::StrContains(*printed, kTracebackWords))
      return std::nullopt;
    return printed;
  }

 private:
  std::optional<std::string> TextOf(const nlohmann::json& record) {
    const auto field = std::ranges::find_if(
        kTextFields, [&](const TextField& one) { return record.contains(one.name) && record[one.name].is_string(); });
    if (field == kTextFields.end()) return std::nullopt;
    std::string text = record[field->name];
    const bool ended = absl::EndsWith(text, "\n");
    // Docker splits a long line into several records, of which only the last has the line end.
    if (!ended && !(field->chunk && has_line_ends_)) text += "\n";
    has_line_ends_ |= ended;
    for (auto other = record.begin(); other != record.end(); ++other) {
      if (other.key() == field->name || !other->is_string()) continue;
      const auto& words = other->get_ref<const std::string&>();
      if (absl::StrContains(words, kTracebackWords)) absl::StrAppend(&text, words, "\n");
    }
    return text;
  }

  bool has_line_ends_ = false;
};

}  // namespace

void UnwrapJsonRecords(std::string& text) {
  RecordReader reader;
  Rewriter rewriter(text);
  absl::string_view rest = text;
  for (size_t at = FindWords(rest, "{\""); at != absl::string_view::npos; at = FindWords(rest, "{\"")) {
    const size_t start = rest.rfind('\n', at) + 1;
    const absl::string_view lead = rest.substr(start, at - start);
    rest.remove_prefix(at);
    const absl::string_view line = TakeLine(rest);
    if (!lead.empty() && lead != "[" && lead != "," && lead != kByteOrderMark) continue;
    // What a record holds is always shorter than the record.
    if (const std::optional<std::string> printed = reader.Read(line))
      rewriter.Replace({lead.data(), static_cast<size_t>(rest.data() - lead.data())}, *printed);
  }
  rewriter.Finish();
}

}  // namespace matchstick
