// What a bisection found. It is plain data, for the reports and the corpus.
#ifndef MATCHSTICK_MINIFIER_PIPELINE_FINDINGS_H_
#define MATCHSTICK_MINIFIER_PIPELINE_FINDINGS_H_

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "minifier/search/oracle.h"

namespace matchstick {

// The stages that a bisection tries, in the compiler's order. Each backend runs those up to its own.
struct CompilerStage {
  const char* name;
  const char* backend;
  Stage stage;
};

inline constexpr std::array<CompilerStage, 4> kCompilerStages = {
    {{"Dynamo", "eager", Stage::kDynamo},
     {"AOTAutograd", "aot_eager", Stage::kAot},
     {"decompositions and partitioner", "aot_eager_decomp_partition", Stage::kAot},
     {"Inductor", "inductor", Stage::kInductor}}};

// Those of torch.export. Here `backend` names the last step that is run.
inline constexpr std::array<CompilerStage, 4> kExportStages = {{{"torch.export", "export", Stage::kDynamo},
                                                                {"run_decompositions", "decompose", Stage::kAot},
                                                                {"save and load", "reload", Stage::kUnknown},
                                                                {"AOTInductor", "package", Stage::kInductor}}};

Stage StageAtFault(const std::string& name);

// What a script does on one stage, or on one version of PyTorch.
struct NamedVerdict {
  bool operator==(const NamedVerdict&) const = default;

  std::string name;
  Verdict verdict = Verdict::kToolError;
  std::string detail;
};

// "passes", "fails", "fails in another way", "fails uncompiled" or "cannot be run".
std::string VerdictText(Verdict verdict);

struct Culprit {
  bool operator==(const Culprit&) const = default;

  std::string name;         // Of its gate, such as "pass:remove_noop_ops".
  int cause = 0;            // Culprits with the same number fail together. Each number is enough by itself.
  bool confirmed = false;   // Off, it cures the failure; on with only its partners, it keeps it.
  std::string application;  // The one use of it that matters, such as the node that a rule matched.
  std::string before;       // The graph around that use.
  std::string after;
  std::string about;  // What the gate is, and where in the compiler's source.
};

struct Workaround {
  bool operator==(const Workaround&) const = default;

  std::string code;     // Python.
  std::string words;    // What to do with it.
  std::string checked;  // What it was seen to cure: "the unreduced case" or "the repro".
  std::string gain;     // For a failure that is measured: the repro's figures with it and without.
  std::string cost;     // In step time, as a sentence, if that was measured.
  std::string fix;      // The same as `code`, for a program that is not edited: statements of a file of fixes.
};

struct Findings {
  bool operator==(const Findings&) const = default;

  std::string summary;
  std::string stage;  // The name of the first that fails.
  Stage at_fault = Stage::kUnknown;
  std::vector<NamedVerdict> ladder;
  std::vector<Culprit> culprits;         // The likeliest first.
  std::vector<std::string> also_needed;  // Gates that are needed too, mostly to bring its op to a culprit.
  std::optional<Workaround> workaround;
  std::vector<Workaround> alternatives;  // Others that may do, the best first. Some were not tried.
  std::vector<NamedVerdict> versions;    // Oldest first.
  std::string last_good;
  std::string first_bad;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_PIPELINE_FINDINGS_H_
