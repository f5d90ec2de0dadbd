#include "absl/strings/match.h"
#include "minifier/sandbox/process.h"
#include "minifier/search/search.h"
#include "nlohmann/json.hpp"
#include "support/document.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

// Parses a function with the trial worker's own observer, and calls it.
constexpr const char* kSourceServer = R"python(
import json, sys
from matchstick.trial.syntax import SyntaxObserver

for line in sys.stdin:
    source, call = json.loads(line)
    outcome = {}
    try:
        observer = SyntaxObserver(f"\n{source}\n\n{call}", [source], outcome)
        exec(observer.script, {"observe_expression": observer})
    except Exception:
        outcome["ending"] = "raised"
    print(json.dumps(outcome), flush=True)
)python";

// A function fails if it runs, and still has all the `needed` text.
class SourceOracle : public Oracle {
 public:
  SourceOracle(Process& python, Lines needed) : python_(python), needed_(std::move(needed)) {}

  absl::StatusOr<Trial> Try(const Case& candidate) const override {
    const auto kept = [&](const std::string& text) { return absl::StrContains(candidate.definitions[0].text, text); };
    if (!std::ranges::all_of(needed_, kept)) return Trial{.verdict = Verdict::kPasses};
    return Trial{.verdict =
                     Evaluate(candidate).ending == Outcome::Ending::kFinished ? Verdict::kSame : Verdict::kInvalid};
  }

  absl::Status Observe(Case& subject) const override {
    const Syntax syntax = Evaluate(subject).syntax.at(0);
    subject.definitions[0].text = syntax.text;
    subject.definitions[0].syntax = syntax.nodes;
    subject.observed = true;
    return absl::OkStatus();
  }

 private:
  Outcome Evaluate(const Case& subject) const {
    std::string call = "step(";
    for (const Argument& argument : subject.graph.nodes.back().args) call += std::to_string(argument.number) + ", ";
    python_.WriteLine(DumpJson({subject.definitions[0].text, call + ")"}));
    return nlohmann::json::parse(python_.ReadLine(absl::Minutes(5)).value());
  }

  Process& python_;
  const Lines needed_;
};

using SourceReductions = FolderTest;

TEST_F(SourceReductions, EachDoesItsOwnPartAndAllTogetherLeaveOneLine) {
  const auto python =
      Process::Start({.words = {MATCHSTICK_TEST_PYTHON, "-c", kSourceServer}, .log = folder / "log"}).value();
  const auto reduced = [&](const std::string& source, const Lines& needed, const Lines& only) {
    Case subject = {.calls = {{}}, .definitions = {{.provides = {"step"}, .text = source}}, .source_level = true};
    AddOp(subject, "out", "step", {}).args = {Argument::Int(7), Argument::Int(2)};
    const SourceOracle oracle(*python, needed);
    Search search(oracle, {{subject}}, {.skipped = ReductionsToSkip(only, {}).value()});
    EXPECT_EQ(search.Reduce(Tier::kOps), absl::OkStatus());
    return search.best().subject.definitions[0].text;
  };
  const std::string source =
      "def step(a, b):\n"
      "    unused = a * 3\n"
      "    total = a + b\n"
      "    if total > 100:\n"
      "        print('never')\n"
      "    for _ in range(2):\n"
      "        result = divmod(total, 4)\n"
      "    return result";
  EXPECT_EQ(reduced(source, {"divmod("}, {"statements"}),
            "def step(a, b):\n    total = a + b\n    for _ in range(2):\n        result = divmod(total, 4)");
  EXPECT_EQ(
      reduced("def step(a, b):\n    if a:\n        c = a + b\n        return divmod(c, 4)", {"divmod("}, {"branches"}),
      "def step(a, b):\n    return divmod(a + b, 4)");
  EXPECT_EQ(reduced("def step(a, b):\n    return abs(divmod(a * b + 1, 4)[0])", {"divmod("}, {"expressions"}),
            "def step(a, b):\n    return divmod(15, 4)");
  EXPECT_EQ(reduced("def step(a, b):\n    return max(a, 1, 2, key=abs)", {"max(a, 1"}, {"items"}),
            "def step(a):\n    return max(a, 1)");
  const std::string wrapped =
      "class Pool:\n    def __call__(self, x, by=4):\n        try:\n            return divmod(x, by)\n"
      "        except IndexError:\n            return x\n"
      "def branch(y):\n    return Pool()(y + 1)\n"
      "def step(a, b):\n    return branch(y=a)";
  EXPECT_EQ(reduced(wrapped, {"divmod("}, {"wrappers"}),
            "class Pool:\n    pass\n\ndef step(a, b):\n    y = a\n    x = y + 1\n    by = 4\n    try:\n        return "
            "divmod(x, by)\n"
            "    except IndexError:\n        return x");
  EXPECT_THAT(reduced(source, {"divmod("}, {}),
              testing::MatchesRegex("def step\\([ab]?\\):\n    divmod\\([ab9], 4\\)"));
}

}  // namespace
}  // namespace matchstick
