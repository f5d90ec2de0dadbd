// For --rerun: runs the whole program again, uncompiled as a control and then partly compiled, to learn whether the
// compiler is at fault and where.
#ifndef MATCHSTICK_PIPELINE_CONTROL_H_
#define MATCHSTICK_PIPELINE_CONTROL_H_

#include <functional>
#include <optional>
#include <string>

#include "minifier/capture/crossings.h"
#include "minifier/capture/run_folder.h"
#include "minifier/sandbox/observer.h"

namespace matchstick {

// How to run the program. Every run starts from the same seeds.
struct Orders {
  bool uncompiled = false;
  bool same_draws = false;           // Inductor draws eager's random numbers.
  bool waits = false;                // For each kernel. Small inputs are kept on the host meanwhile.
  std::optional<int> frames;         // Only this many are compiled.
  bool record_frames = false;        // With their source.
  std::map<std::string, int> until;  // Each process stops once it is past this many crossings.
};

struct ProgramRun {
  Traces traces;
  Outcome ending;  // Only how it ended, and with which status or signal.
  Path data;       // The files of its frames' cases.
};

using Launch = std::function<absl::StatusOr<ProgramRun>(const Orders&)>;

struct Control {
  enum class Finding {
    kAgrees,
    kFailsToo,
    kNotDeterministic,
    kUnexplained,  // The runs end differently, and nothing points at the compiler or clears it.
    kDiffers,
  };

  Finding finding = Finding::kAgrees;
  std::string words;
  bool partial = false;  // Some calls of the two runs could not be compared.
  Orders orders;         // Those under which the compiled program was compared.
  ProgramRun compiled;
  ProgramRun uncompiled;
  std::optional<Failure> failure;  // How the compiled program ends, if the control does not fail.
  std::optional<Difference> difference;
};

// `checked` says that each call of the `first` run was already seen to agree with the Python itself.
absl::StatusOr<Control> RunControl(const ProgramRun& first, bool checked, const Launch& launch, Observer& observer);

struct GuiltyFrame {
  SourceLine line;
  std::optional<Capture> capture;  // Of its source, where that could be recorded.
  Path data;
};

// The first frame that makes the program differ once it is compiled along with those before it.
absl::StatusOr<std::optional<GuiltyFrame>> BisectFrames(const Control& control, const Launch& launch,
                                                        Observer& observer);

// The program's own script as a case. `first` is the run that described it. Nothing if it has no script of its own.
std::optional<Capture> CaptureScript(const ProgramRun& first, const Control& control);

}  // namespace matchstick

#endif  // MATCHSTICK_PIPELINE_CONTROL_H_
