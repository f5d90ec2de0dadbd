// Data files are named by their content, so a name tells whether a file is as it was written.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_DIGESTS_H_
#define MATCHSTICK_MINIFIER_CAPTURE_DIGESTS_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "support/files.h"

namespace matchstick {

// Reads each file in `data` whose name is a digest and is `wanted`. An error names the first that has changed.
absl::Status CheckDigests(const Path& data, absl::FunctionRef<bool(const std::string& blob)> wanted);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_DIGESTS_H_
