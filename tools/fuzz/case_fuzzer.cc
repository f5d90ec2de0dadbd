// Reads any bytes as a case.json and as a journal. What either reader accepts must be fit to emit and to reduce.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "minifier/capture/run_folder.h"
#include "minifier/checks/repro.h"
#include "minifier/emit/emit_script.h"
#include "minifier/reductions/reduction.h"
#include "minifier/search/journal.h"

namespace matchstick {
namespace {

void Exercise(const Case& subject, const Failure& failure, const Path& data) {
  constexpr size_t kEditsAReduction = 3;
  EmitRepro(subject, failure, "", {});
  EmitObserver(subject);
  for (const Reduction& reduction : Reductions()) {
    Edits edits = reduction.propose({subject, failure, data});
    edits.resize(std::min(edits.size(), kEditsAReduction));
    for (const Edit& edit : edits) {
      if (const std::optional<Case> candidate = edit(subject)) EmitScript(*candidate);
    }
  }
}

}  // namespace
}  // namespace matchstick

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace matchstick;
  const RunFolder folder = {std::filesystem::temp_directory_path() / ("matchstick_fuzz_" + std::to_string(getpid()))};
  if (!MakeFolder(folder.path).ok() || !WriteFile(folder.capture(), std::string(data, data + size)).ok()) std::abort();
  if (const absl::StatusOr<Capture> capture = LoadCapture(folder); capture.ok()) {
    for (const Case& variant : capture->variants)
      Exercise(variant, capture->failure.value_or(Failure()), folder.data());
  }
  if (const auto journal = Journal::Open(folder.capture()); journal.ok() && (*journal)->best()) {
    Exercise((*journal)->best()->subject, (*journal)->best()->reference, folder.data());
  }
  RemoveTree(folder.path);
  return 0;
}
