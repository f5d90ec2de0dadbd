// What the checks of a run compared and what they left out, and the verdict that this allows.
#ifndef MATCHSTICK_CAPTURE_COVERAGE_H_
#define MATCHSTICK_CAPTURE_COVERAGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph_json.h"

namespace matchstick {

struct Gap {
  bool operator==(const Gap&) const = default;

  std::string what;
  std::string why;
  std::string option;  // The one that would cover it, if any.
  int64_t count = 0;
};

struct Coverage {
  int64_t graphs = 0;      // That ran.
  int64_t graphs_due = 0;  // That ran in a step which was to be checked.
  int64_t graphs_compared = 0;
  int64_t calls = 0;  // Of what torch.compile returned.
  int64_t calls_compared = 0;
  int64_t whole_calls = 0;  // Those that were compared with the Python itself.
  int64_t backwards = 0;
  int64_t backwards_compared = 0;
  int64_t non_finite = 0;  // Results and gradients of graphs.
  int64_t examined = 0;    // Of those.
  int64_t first_non_finite = -1;
  bool rounding = false;
  std::string simulated_read;  // Where the program first read a number from a simulated GPU.
  std::vector<Gap> gaps;
  std::vector<std::string> caveats;
  std::vector<std::string> caught;  // The compiler's failures that the program went on after.
};

MATCHSTICK_DECLARE_JSON(Coverage);

// For the processes of one program.
void AddCoverage(const Coverage& one, Coverage& all);

// What the user asked for.
struct Asked {
  bool accuracy = false;
  bool non_finite = false;
  bool sparse = false;  // Only some steps.
  bool simulated = false;
  bool rerun = false;
  bool may_rerun = false;  // There is a program that could be run again.
};

// Whether a check that was asked for could not be made on some graph.
bool FallsShort(const Coverage& coverage, const Asked& asked);
// Sentences that say what was compared, what was not and why, and which option would cover it.
std::string DescribeCoverage(const Coverage& coverage, const Asked& asked);

}  // namespace matchstick

#endif  // MATCHSTICK_CAPTURE_COVERAGE_H_
