// What a bisection found. It is plain data, for the reports and the corpus.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_FINDINGS_H_
#define MATCHSTICK_MINIFIER_PIPELINE_FINDINGS_H_

#include <optional>
#include <string>
#include <vector>

namespace matchstick {

// One stage of the ladder, or one version of PyTorch.
struct Rung {
  bool operator==(const Rung&) const = default;

  std::string name;
  std::string verdict;  // "passes", "fails", "fails in another way", "fails uncompiled" or "cannot be run".
  std::string detail;
};

struct Culprit {
  bool operator==(const Culprit&) const = default;

  std::string name;         // Of its gate, such as "pass:remove_noop_ops".
  int cause = 0;            // Culprits with the same number fail together. Each number is enough by itself.
  bool confirmed = false;   // Off, it cures the failure; on with only its partners, it keeps it.
  std::string application;  // The one use of it that matters, such as the node that a rule matched.
  std::string before;       // The graph around that use.
  std::string after;
};

struct Workaround {
  bool operator==(const Workaround&) const = default;

  std::string code;     // Python.
  std::string words;    // What to do with it.
  std::string checked;  // What it was seen to cure: "the unreduced case" or "the repro".
};

struct Findings {
  bool operator==(const Findings&) const = default;

  std::string summary;
  std::string stage;  // The first rung that fails.
  std::vector<Rung> ladder;
  std::vector<Culprit> culprits;    // The likeliest first.
  std::vector<std::string> hiders;  // Gates that the failure needs too, mostly to bring its op to a culprit.
  std::optional<Workaround> workaround;
  std::vector<Rung> versions;  // Oldest first.
  std::string last_good;
  std::string first_bad;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_FINDINGS_H_
