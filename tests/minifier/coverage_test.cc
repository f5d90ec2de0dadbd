#include "minifier/capture/coverage.h"

#include "minifier/cli/program.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::HasSubstr;

constexpr int kExitedWithOne = 1 << 8;

NoCase VerdictOn(const Coverage& coverage, const std::vector<std::string>& flags, int status = 0) {
  std::vector<std::string> words = {"run"};
  words.insert(words.end(), flags.begin(), flags.end());
  const Options options = ParseOptions(words).value();
  Conclusion all;
  all.level = options.accuracy ? 4 : 2;
  all.graphs = static_cast<int>(coverage.graphs);
  all.coverage = coverage;
  return ExplainNoCase(options, status, all, /*watched=*/true);
}

TEST(Coverage, AVerdictCountsWhatWasCompared) {
  const NoCase verdict =
      VerdictOn({.graphs = 2, .graphs_due = 2, .graphs_compared = 2, .calls = 9, .calls_compared = 7, .whole_calls = 5},
                {"--accuracy"});
  EXPECT_EQ(verdict.status, kNoFailure);
  EXPECT_THAT(verdict.text, HasSubstr("2 of 2 graphs, 7 of 9 calls (5 against the Python itself)"));
}

TEST(Coverage, AGraphThatCouldNotBeComparedDoesNotClearTheCompiler) {
  const NoCase verdict =
      VerdictOn({.graphs = 1, .graphs_due = 1, .gaps = {{"a graph", "it is odd", "", 3}}}, {"--accuracy"});
  EXPECT_EQ(verdict.status, kNotChecked);
  EXPECT_THAT(verdict.text, AllOf(HasSubstr("3 times: a graph, because it is odd"), Not(HasSubstr("agree")),
                                  Not(HasSubstr("rounding"))));
}

TEST(Coverage, AStepThatIsNeverReachedChecksNothing) {
  EXPECT_EQ(VerdictOn({.graphs = 1, .calls = 5}, {"--check-from", "100"}).status, kNotChecked);
}

TEST(Coverage, AFlagThatWasGivenIsNeverAdvised) {
  const Coverage coverage = {.graphs = 1, .calls = 1, .gaps = {{"the Python", "it writes files", "--rerun", 1}}};
  EXPECT_THAT(VerdictOn(coverage, {}, kExitedWithOne).text,
              AllOf(HasSubstr("--accuracy would"), HasSubstr("--rerun would"), HasSubstr("does not clear")));
  EXPECT_THAT(VerdictOn(coverage, {"--accuracy", "--rerun"}, kExitedWithOne).text, Not(HasSubstr("--")));
}

TEST(Coverage, ProcessesAddUp) {
  Coverage all;
  AddCoverage({.calls = 2, .first_non_finite = 40, .gaps = {{"a", "b", "", 1}}, .caught = {"KeyError"}}, all);
  AddCoverage({.calls = 3, .first_non_finite = 30, .gaps = {{"a", "b", "", 2}}, .caught = {"KeyError"}}, all);
  AddCoverage({}, all);
  EXPECT_EQ(all.calls, 5);
  EXPECT_EQ(all.first_non_finite, 30);
  EXPECT_THAT(all.gaps, testing::ElementsAre(Gap{"a", "b", "", 3}));
  EXPECT_THAT(all.caught, testing::ElementsAre("KeyError"));
}

}  // namespace
}  // namespace matchstick
