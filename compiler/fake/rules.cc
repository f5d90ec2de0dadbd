#include "compiler/fake/rules.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace matchstick::compiler {

std::vector<std::string> Targets(const std::string& ops) {
  std::vector<std::string> targets = absl::StrSplit(ops, ' ');
  for (std::string& op : targets) {
    op = op[0] == '/' ? op.substr(1)
                      : absl::StrCat(std::string(kAten), op, absl::StrContains(op, '.') ? "" : ".default");
  }
  return targets;
}

const std::map<std::string, Rule>& Rules() {
  const auto as = [](Family family, RuleRows rows) {
    for (Rule& row : rows) row.family = family;
    return rows;
  };
  static const auto& rules = *ByTarget<Rule>(
      {as(Family::kFree, SizeRules()), as(Family::kFree, ViewRules()), as(Family::kPointwise, PointwiseRules()),
       as(Family::kCopy, CopyRules()), as(Family::kFill, FillRules()), as(Family::kReduction, ReductionRules()),
       as(Family::kIndexing, IndexingRules()), as(Family::kMutation, MutationRules()),
       as(Family::kLibrary, LibraryRules())});
  return rules;
}

const Rule* FindRule(const std::string& target) {
  const auto found = Rules().find(target);
  return found == Rules().end() ? nullptr : &found->second;
}

}  // namespace matchstick::compiler
