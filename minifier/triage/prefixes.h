// The prefix that a service or a logger has put before each line of a log. It is learnt from the log itself: it is
// what stands before the start of a failure, and again before the lines around that.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_PREFIXES_H_
#define MATCHSTICK_MINIFIER_TRIAGE_PREFIXES_H_

#include <string>

namespace matchstick {

// Leaves every line in its place and with its indentation. Where the prefixes name several processes, the lines of all
// but the first keep a number, as under `srun --label`.
void RemovePrefixes(std::string& text);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_PREFIXES_H_
