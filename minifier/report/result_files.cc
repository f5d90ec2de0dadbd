// The files that tell a run's result.
#include <sys/utsname.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "minifier/report/report.h"
#include "re2/re2.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

// The processor decides how kernels are vectorised.
std::string ThisMachine() {
  utsname system = {};
  uname(&system);
  std::string processor;
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line) && !RE2::FullMatch(line, R"(model name\s*: (.*))", &processor);) {
  }
  return absl::StrCat(system.sysname, " ", system.machine, processor.empty() ? "" : ", ", processor);
}

}  // namespace

absl::Status WriteReports(Result result, const RunFolder& folder) {
  if (result.machine.empty()) result.machine = ThisMachine();
  RETURN_IF_ERROR(WriteResult(result, folder));
  RETURN_IF_ERROR(WriteFile(folder.page(), Html(result)));
  return WriteFile(folder.report(), Markdown(result));
}

}  // namespace matchstick
