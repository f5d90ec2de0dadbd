// Stored JSON: every document carries a format version, and a damaged or newer one is refused with a clear message.
#ifndef MATCHSTICK_SUPPORT_DOCUMENT_H_
#define MATCHSTICK_SUPPORT_DOCUMENT_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "nlohmann/json_fwd.hpp"

namespace matchstick {

inline constexpr int kFormat = 1;
inline constexpr int kMaxNesting = 200;

using JsonReader = absl::FunctionRef<void(const nlohmann::json&)>;

// Parses `text` and hands it to `read`. A syntax error, too deep a nesting, or a JSON error thrown by `read` becomes a
// DataLoss status that says only what is wrong.
absl::Status ReadJson(std::string_view text, JsonReader read);
// The same for a stored document called `name`, with the next step in the message. A newer format is
// FailedPrecondition.
absl::Status ReadDocument(std::string_view text, const std::string& name, JsonReader read,
                          const char* next_step = "Restore it, or capture the failure again with `matchstick run`.");

// Bytes that are not UTF-8, as a program's output may have, are replaced.
std::string DumpJson(const nlohmann::json& json, int indent = -1);
// Adds the format version and a final newline.
std::string DumpDocument(nlohmann::json json, int indent = -1);

// A digest that is the same on every machine and in every release.
std::string Digest(const std::string& text);

}  // namespace matchstick

#endif  // MATCHSTICK_SUPPORT_DOCUMENT_H_
