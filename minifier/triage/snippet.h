// The least changes that make a report's snippet run here.
#ifndef MATCHSTICK_MINIFIER_TRIAGE_SNIPPET_H_
#define MATCHSTICK_MINIFIER_TRIAGE_SNIPPET_H_

#include <string>
#include <vector>

namespace matchstick {

struct MissingNames {
  std::vector<std::string> imports;  // Statements for those that everyone imports in one way, such as `nn` and `F`.
  std::vector<std::string> unknown;  // The rest, which only the author could supply.
};

// The names that the code uses and binds nowhere. Scopes are not told apart.
MissingNames FindMissingNames(const std::string& code);
std::string WithImports(const std::string& code, const std::vector<std::string>& imports);
// With the CPU wherever it names a CUDA device.
std::string MovedToCpu(std::string code);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_TRIAGE_SNIPPET_H_
