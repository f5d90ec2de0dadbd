#include "support/document.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "boost/uuid/name_generator_sha1.hpp"
#include "boost/uuid/uuid_io.hpp"
#include "nlohmann/json.hpp"

namespace matchstick {
namespace {

// Finds how deep a document nests without building it: the readers of what is built are recursive.
class DepthProbe : public nlohmann::json::json_sax_t {
 public:
  bool too_deep() const { return depth_ > kMaxNesting; }

  bool start_object(size_t /*size*/) override { return ++depth_ <= kMaxNesting; }
  bool start_array(size_t /*size*/) override { return ++depth_ <= kMaxNesting; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(string_t& /*value*/) override { return true; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  int depth_ = 0;
};

}  // namespace

absl::Status ReadJson(std::string_view text, JsonReader read) {
  DepthProbe probe;
  if (!nlohmann::json::sax_parse(text, &probe)) {
    return absl::DataLossError(probe.too_deep() ? absl::StrCat("it nests deeper than ", kMaxNesting, " levels")
                                                : "it is cut short or is not JSON");
  }
  try {
    read(nlohmann::json::parse(text));
    return absl::OkStatus();
  } catch (const nlohmann::json::exception& error) {
    const std::string what = error.what();
    return absl::DataLossError(what.substr(what.find("] ") + 2));
  }
}

absl::Status ReadDocument(std::string_view text, const std::string& name, JsonReader read) {
  int format = kFormat;
  const absl::Status status = ReadJson(text, [&](const nlohmann::json& json) {
    json.at("format").get_to(format);
    if (format <= kFormat) read(json);
  });
  if (format > kFormat) {
    return absl::FailedPreconditionError(absl::StrCat(name, " has format ", format,
                                                      ", and this Matchstick reads up to ", kFormat,
                                                      ". Upgrade it: pip install -U torch-matchstick"));
  }
  if (status.ok()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(name, " is damaged: ", status.message(),
                                          ". Restore it, or capture the failure again with `matchstick run`."));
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
