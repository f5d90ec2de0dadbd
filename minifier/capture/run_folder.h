// A run folder: a captured failure, its launcher, and whatever has been made of it since.
#ifndef MATCHSTICK_MINIFIER_CAPTURE_RUN_FOLDER_H_
#define MATCHSTICK_MINIFIER_CAPTURE_RUN_FOLDER_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minifier/capture/profile.h"
#include "minifier/case/case.h"
#include "minifier/checks/failure.h"
#include "support/files.h"

namespace matchstick {

// The contents of case.json.
struct Capture {
  std::optional<Failure> failure;  // As the program met it. Level 3 also captures graphs that did not fail.
  std::vector<Case> variants;      // Forms of the program that may fail the same way, likeliest first.
  std::vector<std::string> caveats;
  std::string torch;
  int cache_hits = 0;  // For a wrong result: how many compiles the caches had served by then.
  std::optional<Profile> profile;
};

struct RunFolder {
  Path launcher() const { return path / "minifier_launcher.py"; }
  Path capture() const { return path / "case.json"; }
  Path data() const { return path / "data"; }
  Path journal() const { return path / "journal.jsonl"; }
  Path repro() const { return path / "repro.py"; }
  Path result() const { return path / "result.json"; }
  Path report() const { return path / "report.md"; }
  Path page() const { return path / "report.html"; }
  Path scratch() const { return path / "scratch"; }
  Path others() const { return path / "other"; }
  Path processes() const { return path / "processes"; }  // Under `run`, a run folder for each watched process.
  Path started() const { return path / "started"; }      // Under `run`, a file for each rank that has started.
  Path reruns() const { return path / "reruns"; }        // Under --rerun, one for each run of the program.
  // What the watched process writes, until it is turned into case.json.
  Path events() const { return path / "events.jsonl"; }
  Path collectives() const { return path / "collectives.json"; }
  Path state() const { return path / "state"; }

  Path path;
};

// Also numbers the variants, and checks that each is well formed and that its data files are whole.
absl::StatusOr<Capture> LoadCapture(const RunFolder& folder);
// Writes case.json and the launcher, and links the data files that they need from `data`.
absl::Status SaveCapture(const Capture& capture, const RunFolder& folder, const Path& data);

absl::Status CheckData(const Case& subject, const Path& data);
// Removes the data files that neither the capture nor `also` needs.
void PruneData(const RunFolder& folder, const Capture& capture, const std::set<std::string>& also = {});

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CAPTURE_RUN_FOLDER_H_
