// The text of matchstick_fixes.py.
#ifndef MATCHSTICK_MINIFIER_REPORT_FIXES_FILE_H_
#define MATCHSTICK_MINIFIER_REPORT_FIXES_FILE_H_

#include <string>
#include <vector>

#include "minifier/pipeline/findings.h"

namespace matchstick {

struct FixEntry {
  std::string reason;
  std::string repro;  // Its path from the file's folder, or "".
  std::string torch;
  std::string culprits;
  Workaround workaround;
};

// A file that is there already. It is only ever added to.
struct EarlierFixes {
  std::string text;
  Names functions;  // Those that it defines.
};

// The file has only the functions that its entries need.
std::string FixesText(const EarlierFixes& earlier, const std::vector<FixEntry>& entries);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REPORT_FIXES_FILE_H_
