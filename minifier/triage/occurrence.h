// An occurrence: one failure as a report shows it.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_OCCURRENCE_H_
#define MATCHSTICK_MINIFIER_TRIAGE_OCCURRENCE_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/corpus/identity.h"

namespace matchstick {

struct Trace;

struct Occurrence {
  // How much the report shows of it. What is shown less well is often an echo of what is shown better.
  enum class Evidence { kFragment, kMention, kTraceback, kRepro };

  const Failure& failure() const { return identity.failure; }
  // Whether nothing tells it from other failures of its kind or type.
  bool loose() const;

  Identity identity;  // Its `blamed` is the user's stack, innermost first.
  Evidence evidence = Evidence::kTraceback;
  std::string detail;                      // What native code said of it.
  std::vector<std::string> native_frames;  // Innermost first.
  std::string program;                     // The script that was run.
  std::string excerpt;                     // The lines that show it.
  int line = 0;                            // Where they start.
  int count = 1;                           // How often the report shows it.
  bool cut = false;                        // Its traceback lacks its start or its end.
  bool swallowed = false;                  // The program went on.
  bool consequence = false;                // It was raised while the failure before it was handled.
  bool told = false;                       // Only the author's words say so.
  bool titled = false;                     // For want of a message, it has the report's title.
  bool stage_guessed = false;              // Its stage rests on words, and no frame or type shows it.
  std::optional<size_t> symptom_of;        // Among the report's occurrences.
};

// The failure that a trace shows, with the same signature as a trial would give it; then one that its handler raised.
std::vector<Occurrence> Diagnose(const Trace& trace);

// Whether anything places it in the compiler or in compiled code.
bool IsCompilers(const Failure& failure);
// The option that `matchstick run` needs to find it, or "".
std::string OptionFor(const Occurrence& occurrence);
// "path:line" of the innermost line that is not PyTorch's, or "". With `own`, of no installed package's either.
std::string UserFrame(const Failure& failure, bool own = false);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_OCCURRENCE_H_
