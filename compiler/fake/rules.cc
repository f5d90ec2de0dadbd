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
  static const auto& rules = *[] {
    const std::pair<Family, RuleRows> families[] = {
        {Family::kFree, SizeRules()},           {Family::kFree, ViewRules()},
        {Family::kPointwise, PointwiseRules()}, {Family::kCopy, CopyRules()},
        {Family::kFill, FillRules()},           {Family::kReduction, ReductionRules()},
        {Family::kIndexing, IndexingRules()},   {Family::kMutation, MutationRules()},
        {Family::kLibrary, LibraryRules()},
    };
    auto* table = new std::map<std::string, Rule>();
    for (const auto& [family, rows] : families) {
      for (const RuleRow& row : rows) {
        for (const std::string& target : Targets(row.ops))
          table->emplace(target, Rule{family, Signature(row.signature), row.infer});
      }
    }
    return table;
  }();
  return rules;
}

const Rule* FindRule(const std::string& target) {
  const auto found = Rules().find(target);
  return found == Rules().end() ? nullptr : &found->second;
}

}  // namespace matchstick::compiler
