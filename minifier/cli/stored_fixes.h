// A file of fixes that is on disk, and the command that says which of its entries can go.
#ifndef MATCHSTICK_MINIFIER_CLI_STORED_FIXES_H_
#define MATCHSTICK_MINIFIER_CLI_STORED_FIXES_H_

#include <string>
#include <vector>

#include "minifier/cli/options.h"
#include "minifier/report/fixes_file.h"

namespace matchstick {

struct StoredFix {
  std::string name;
  int line = 0;
  std::string reason;
  std::string repro;
};

struct StoredFixes {
  EarlierFixes file;
  std::vector<StoredFix> entries;
};

// Fails for a file that `matchstick fix` has not written, or that no longer parses.
absl::StatusOr<StoredFixes> ReadFixes(const Path& path);

// `matchstick fix --stale`.
absl::StatusOr<int> StaleFixesCommand(const Options& options);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CLI_STORED_FIXES_H_
