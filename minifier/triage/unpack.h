// From a file on a disk to the text that it holds, through compression and encoding.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_UNPACK_H_
#define MATCHSTICK_MINIFIER_TRIAGE_UNPACK_H_

#include <string>

#include "absl/status/statusor.h"

namespace matchstick {

// The bytes of a file, or of standard input for "-", decompressed if they are gzip's. Of a binary file, only its start.
absl::StatusOr<std::string> ReadUnpacked(const std::string& path, size_t most_bytes);
// Turns UTF-16 with a byte-order mark, as PowerShell writes it, into UTF-8. Other bytes stay as they are.
absl::Status DecodeUtf16(std::string& bytes);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_UNPACK_H_
