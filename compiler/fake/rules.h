// Shape rules: an op's fake result from its fake operands. They follow eager, strides and aliasing included. A rule
// throws ShapeError where eager would raise, and Unsupported where it does not know.
#ifndef MATCHSTICK_COMPILER_FAKE_RULES_H_
#define MATCHSTICK_COMPILER_FAKE_RULES_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/fake/call.h"

namespace matchstick::compiler {

enum class Family {
  kFree,  // Views and size arithmetic, of which the fake value says everything.
  kPointwise,
  kCopy,
  kFill,
  kReduction,
  kIndexing,
  kMutation,  // Writes to `self`, and yields it.
  kLibrary,   // Has a rule, but LibTorch runs it.
};

struct Rule {
  const char* ops;  // Separated by spaces. "neg" is ATen's neg.default, and a name with a slash is a whole target.
  Signature signature;
  std::function<Fake(const Call&)> infer;
  const char* out_form = nullptr;  // For a library's op: its overload that fills a tensor which it is given.
  Family family = Family::kFree;   // Filled in by Rules, from the table that the row stands in.
};
using RuleRows = std::vector<Rule>;

RuleRows SizeRules();
RuleRows ViewRules();
RuleRows PointwiseRules();
RuleRows CopyRules();
RuleRows FillRules();
RuleRows ReductionRules();
RuleRows IndexingRules();
RuleRows MutationRules();
RuleRows LibraryRules();

// By target.
const std::map<std::string, Rule>& Rules();
const Rule* FindRule(const std::string& target);
// The targets that a row's `ops` stands for.
std::vector<std::string> Targets(const std::string& ops);

// The rows of these tables, under each target of their `ops`. The caller keeps the result for good.
template <typename Row>
const std::map<std::string, Row>* ByTarget(const std::vector<std::vector<Row>>& tables) {
  auto* by_target = new std::map<std::string, Row>();
  for (const std::vector<Row>& rows : tables) {
    for (const Row& row : rows) {
      for (const std::string& target : Targets(row.ops)) by_target->emplace(target, row);
    }
  }
  return by_target;
}

// What lowerings and decompositions share with the rules.

// The dtype that a pointwise op's operands are converted to.
DType OperandDType(const Call& call);
// The view with these sizes, unless the strides allow none. One size may be -1.
std::optional<FakeTensor> ViewAs(const FakeTensor& tensor, Exprs sizes, Shapes& shapes);
// The dtype that a reduction accumulates in and yields, before narrow types are widened.
DType ReductionDType(const Call& call);

// The arguments of index and index_put, sorted out.
struct AdvancedIndex {
  std::vector<FakeTensor> indices;  // Broadcast against each other.
  Dims indexed;                     // The dimension of `self` that each picks along.
  Dims others;
  int64_t first = 0;  // Where their dimensions stand in the result.
  Exprs sizes;        // Of the result.
};
AdvancedIndex ReadAdvancedIndex(const Call& call);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_FAKE_RULES_H_
