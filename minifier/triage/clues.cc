#include "minifier/triage/clues.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "re2/set.h"

namespace matchstick {
namespace {

// Where two rules match a line, the earlier one wins.
constexpr std::array kDialects = {&kMatchstick, &kMarkdown,    &kTorch,  &kFaulthandler, &kSignals, &kCompilers,
                                  &kNative,     &kEnvironment, &kPython, &kPytest,       &kRich,    &kIPython};

constexpr int kMostGroups = 6;

class Matcher {
 public:
  explicit Matcher(const Rule& rule) : rule_(rule), pattern_(rule.pattern, RE2::Latin1) {}

  Clue Read(absl::string_view line) const {
    // The last one stays empty, and stands for a group that the pattern does not have.
    std::array<re2::StringPiece, kMostGroups + 1> groups;
    pattern_.Match({line.data(), line.size()}, 0, line.size(), RE2::ANCHOR_START, groups.data(),
                   1 + pattern_.NumberOfCapturingGroups());
    const auto group = [&](int index) { return absl::string_view(groups.at(index).data(), groups.at(index).size()); };
    Clue clue = {.role = rule_.role,
                 .file = group(file_),
                 .function = group(function_),
                 .name = name_ == kMostGroups ? rule_.name : group(name_),
                 .value = value_ == kMostGroups ? line.substr(groups[0].size()) : group(value_)};
    if (!absl::SimpleAtoi(group(line_), &clue.line)) clue.line = 0;
    return clue;
  }

 private:
  int Index(const char* name) const {
    const auto found = pattern_.NamedCapturingGroups().find(name);
    return found == pattern_.NamedCapturingGroups().end() ? kMostGroups : found->second;
  }

  const Rule rule_;
  const RE2 pattern_;
  const int file_ = Index("file");
  const int line_ = Index("line");
  const int function_ = Index("function");
  const int name_ = Index("name");
  const int value_ = Index("value");
};

// One automaton tries all the rules at once, and for most lines stops within a few bytes.
class RuleSet {
 public:
  RuleSet() {
    for (const Dialect* dialect : kDialects) {
      for (const Rule& rule : *dialect) {
        if (set_.Add(rule.pattern, nullptr) < 0) std::abort();
        matchers_.emplace_back(rule);
      }
    }
    if (!set_.Compile()) std::abort();
  }

  Clue Read(absl::string_view line) const {
    thread_local std::vector<int> matches;
    const re2::StringPiece text(line.data(), line.size());
    if (!set_.Match(text, nullptr) || !set_.Match(text, &matches)) return {};
    return matchers_[*std::min_element(matches.begin(), matches.end())].Read(line);
  }

 private:
  RE2::Set set_{RE2::Latin1, RE2::ANCHOR_START};
  std::deque<Matcher> matchers_;
};

}  // namespace

Clue ClueOf(absl::string_view line) {
  static const RuleSet& rules = *new RuleSet;
  if (line.empty()) return {};
  const Clue clue = rules.Read(line);
  if (clue.role == Role::kInnerTraceback || clue.role == Role::kException) return clue;
  // A progress bar or a logger may have begun the line.
  if (absl::ConsumeSuffix(&line, "Traceback (most recent call last):")) return {.role = Role::kTraceback, .lead = line};
  return clue.role == Role::kNone ? QuotedException(line) : clue;
}

}  // namespace matchstick
