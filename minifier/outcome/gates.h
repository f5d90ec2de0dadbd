// Gates are a compiler's optional decisions, by name. A trial is given switches, and answers with the uses that it saw.
#ifndef MATCHSTICK_MINIFIER_OUTCOME_GATES_H_
#define MATCHSTICK_MINIFIER_OUTCOME_GATES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

namespace matchstick {

using Names = std::set<std::string>;

// Python that switches a gate off in a real program.
struct Remedy {
  bool operator==(const Remedy&) const = default;

  std::string code;
  // The same as values for configs, by their whole names, if it is no more than that.
  std::map<std::string, std::string> configs;
};

struct GateUse {
  bool operator==(const GateUse&) const = default;

  std::string gate;
  std::string use;                  // Tells the gate's uses apart, and is the same in every run.
  std::vector<std::string> inside;  // The gates that were being applied around it.
  bool unfinished = false;          // The failure came while it was being applied.
  std::string what;                 // What it did, in words.
  std::string about;                // What the gate is, and where in the compiler's source.
  std::string remedy;               // A Remedy's two fields.
  std::map<std::string, std::string> configs;
  std::string before;  // The graph, if detail was asked for.
  std::string after;
};

struct Switches {
  bool operator==(const Switches&) const = default;

  bool gated = false;  // Whether gates are put in and their uses recorded.
  bool detail = false;
  Names off;
  std::map<std::string, Names> narrowed;  // Gates that are on only for these uses.

  std::map<std::string, std::string> options;  // Python expressions that replace arguments of torch.compile.
  std::string prelude;                         // Python that runs just before the first torch.compile.
  std::string uncompiled;                      // The name of a function that gets torch.compiler.disable.
  std::string yardstick;  // A script that runs first, as it is. Its last compiled call is timed beside this one's.
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_OUTCOME_GATES_H_
