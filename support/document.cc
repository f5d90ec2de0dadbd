#include "support/document.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "boost/uuid/name_generator_sha1.hpp"
#include "boost/uuid/uuid_io.hpp"
#include "nlohmann/json.hpp"

namespace matchstick {
namespace {

// Asked before a document is built, since the readers of what is built are recursive.
bool NestsTooDeep(std::string_view text) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxNesting; ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (quoted && text[at] == '\\') ++at;
    if (!quoted) depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
  }
  return depth > kMaxNesting;
}

}  // namespace

absl::Status ReadJson(std::string_view text, JsonReader read) {
  if (NestsTooDeep(text)) return absl::DataLossError(absl::StrCat("it nests deeper than ", kMaxNesting, " levels"));
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) return absl::DataLossError("it is cut short or is not JSON");
  try {
    read(json);
    return absl::OkStatus();
  } catch (const nlohmann::json::exception& error) {
    const std::string what = error.what();
    return absl::DataLossError(what.substr(what.find("] ") + 2));
  }
}

absl::Status ReadDocument(std::string_view text, const std::string& name, JsonReader read, const char* next_step) {
  int format = kFormat;
  const absl::Status status = ReadJson(text, [&](const nlohmann::json& json) {
    json.at("format").get_to(format);
    if (format <= kFormat) read(json);
  });
  if (format > kFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        name, " has format ", format, ", and this Matchstick reads up to ", kFormat, ". Install a newer Matchstick."));
  }
  if (status.ok()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(name, " is damaged: ", status.message(), ". ", next_step));
}

std::string DumpJson(const nlohmann::json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

std::string DumpDocument(nlohmann::json json, int indent) {
  json["format"] = kFormat;
  return DumpJson(json, indent) + "\n";
}

std::string Digest(const std::string& text) {
  const boost::uuids::name_generator_sha1 digest(boost::uuids::ns::oid());
  return absl::StrReplaceAll(boost::uuids::to_string(digest(text)), {{"-", ""}});
}

}  // namespace matchstick
