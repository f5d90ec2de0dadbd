// The whole pipeline: from a capture to a verified repro in its folder.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_MINIFY_H_
#define MATCHSTICK_MINIFIER_PIPELINE_MINIFY_H_

#include "minifier/pipeline/result.h"
#include "minifier/pipeline/task.h"

namespace matchstick {

struct Minified {
  Result result;
  Outcome proof;                // What the repro did when it was verified.
  std::string disclosure;       // What it holds of the user's code and data.
  bool earlier_stands = false;  // It did worse than an earlier command, whose repro and result are left as they are.
};

// Resumes or reproduces, reduces, verifies, and looks for a second bug. It writes repro.py and the launchers of other
// failures. It is Cancelled only if it is interrupted before any replay has failed.
absl::StatusOr<Minified> Minify(const Task& task);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_MINIFY_H_
