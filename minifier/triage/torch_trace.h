// The structured log that PyTorch writes into the folder that TORCH_TRACE names, one file a process.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_TORCH_TRACE_H_
#define MATCHSTICK_MINIFIER_TRIAGE_TORCH_TRACE_H_

#include <string>

#include "minifier/triage/traces.h"

namespace matchstick {

struct TorchTrace {
  Versions versions;
  std::string script;  // The runnable graph of the first compile that failed after it had one.
};

bool IsTorchTrace(absl::string_view text);
// Hands over a trace for each compile that failed. A graph break that the program took in its stride is none.
TorchTrace ReadTorchTrace(absl::string_view text, absl::FunctionRef<void(const Trace&)> take);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_TORCH_TRACE_H_
