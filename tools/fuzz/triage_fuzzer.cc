// Reads any bytes as a report, and checks that what comes out is safe to show. tools/fuzz/run builds and runs it.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/strings/match.h"
#include "minifier/report/report.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace matchstick;
  const Corpus corpus;
  const Triage triage = Gather(ReadReportText("input", std::string(data, data + size), 300), corpus);
  if (absl::StrContains(TriageTable(triage, 100), '\x1B') || absl::StrContains(TriagePage(triage), "<script") ||
      absl::StrContains(TriageJson(triage), '\x1B')) {
    std::abort();
  }
  return 0;
}
