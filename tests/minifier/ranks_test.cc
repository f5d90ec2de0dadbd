#include "minifier/capture/ranks.h"

#include "minifier/case/world.h"
#include "minifier/emit/summary.h"
#include "minifier/search/search.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Case Gathering(int ranks) {
  Case subject = Chain(1);
  Node& gather = AddOp(subject, "gather", "torch.ops._c10d_functional.all_gather_into_tensor", {"v1"});
  gather.args.insert(gather.args.end(), {Argument::Int(ranks), Argument::Code(kWorld)});
  AddOp(subject, "wait", "torch.ops._c10d_functional.wait_tensor", {"gather"});
  AddOp(subject, "last", "op_last", {"wait"});
  subject.world = {.size = ranks, .rank = ranks - 1};
  return subject;
}

Case Searched(const Case& subject, const std::function<bool(const Case&)>& fails) {
  const PredicateOracle oracle(fails);
  Search search(oracle, {{subject, {.verdict = Verdict::kSame}}}, {});
  EXPECT_EQ(search.Reduce(Tier::kDetails), absl::OkStatus());
  return search.best().subject;
}

RankRecord RankThatCalls(int rank, const std::vector<std::pair<std::string, std::string>>& collectives) {
  RankRecord record = {.rank = rank, .size = 2, .last_call = 1, .groups = {{"a", {0, 1}}, {"b", {0, 1}}}};
  std::map<std::string, int64_t> counts;
  for (const auto& [group, what] : collectives)
    record.collectives.push_back({.group = group, .number = ++counts[group], .what = what, .call = 1, .stalled = true});
  record.calls[1] = {Gathering(2), {{"L['n']", std::to_string(rank)}}};
  record.calls[1].subject.world.rank = rank;
  return record;
}

TEST(Ranks, AreNamedBriefly) {
  EXPECT_EQ(RanksText({2}, 4), "rank 2 of 4");
  EXPECT_EQ(RanksText({3, 0, 1}, 4), "ranks 0, 1 and 3 of 4");
  EXPECT_EQ(RanksText({0, 1, 2}, 3), "all 3 ranks");
  EXPECT_EQ(RanksText({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 64), "ranks 0, 1, 2, 3, 4, 5, 6, 7 and 2 more of 64");
}

TEST(Ranks, TheWorldGoesWithTheLastCollective) {
  const Case best = Searched(Gathering(8), [](const Case& subject) { return HasOp(subject, "op_last"); });
  EXPECT_THAT(ScriptOf(best), Not(HasSubstr("distributed")));
}

TEST(Ranks, AWorldShrinksAsFarAsTheFailureAllowsAndKeepsItsWaits) {
  Case subject = Gathering(8);
  subject.world.real = true;
  const Case best = Searched(subject, [](const Case& each) {
    return each.world.real && each.world.size > 1 && FindNode(each.graph, "gather") != nullptr;
  });
  EXPECT_THAT(ScriptOf(best), AllOf(HasSubstr(R"(start_ranks(2, "gloo"))"), HasSubstr("wait_tensor")));
  EXPECT_THAT(Needs(best), testing::Contains("2 real ranks"));
}

TEST(Ranks, TheFirstCollectiveThatDiffersIsNamedWithItsCause) {
  const std::vector records = {RankThatCalls(0, {{"a", "sum"}, {"a", "sum"}, {"a", "x"}}),
                               RankThatCalls(1, {{"a", "sum"}, {"a", "gather"}, {"a", "y"}})};
  EXPECT_TRUE(Mismatched(records));
  const Capture capture = CaptureDivergence(records).value_or(Capture());
  EXPECT_THAT(capture.failure.value_or(Failure()).message,
              AllOf(HasSubstr("rank 0 calls sum (collective 2"), HasSubstr("rank 1 calls gather"),
                    HasSubstr("L['n'] is 0 on rank 0 and 1 on rank 1")));
  ASSERT_EQ(capture.variants.size(), 1);
  EXPECT_EQ(VerifyCase(capture.variants[0]), absl::OkStatus());
  EXPECT_THAT(ScriptOf(capture.variants[0]), AllOf(HasSubstr("get_rank() in (1,)"), HasSubstr("def other_forward(")));
}

TEST(Ranks, OneThatIsMerelyBehindProvesNothing) {
  std::vector records = {RankThatCalls(0, {{"a", "sum"}, {"a", "sum"}}), RankThatCalls(1, {{"a", "sum"}})};
  EXPECT_FALSE(CaptureDivergence(records));
  records[1].finished = true;
  EXPECT_FALSE(Mismatched(records));
  EXPECT_TRUE(CaptureDivergence(records));
  EXPECT_TRUE(CaptureDivergence({RankThatCalls(0, {{"a", "sum"}}), RankThatCalls(1, {{"b", "sum"}})}));
}

TEST(Ranks, NeitherAMismatchThatBothHavePassedNorAForgottenCollectiveCounts) {
  std::vector records = {RankThatCalls(0, {{"a", "sum"}}), RankThatCalls(1, {{"a", "gather"}})};
  for (RankRecord& record : records) record.collectives[0].stalled = false;
  EXPECT_FALSE(Mismatched(records));
  records[1] = RankThatCalls(1, {});
  records[1].finished = true;
  records[1].whole = false;
  EXPECT_FALSE(CaptureDivergence(records));
}

TEST(Subclasses, StayOnlyWhereTheFailureNeedsThem) {
  Case subject = Chain(2);
  Value& value = subject.calls[0].values["v0"];
  value.parts = {value.tensor};
  value.code = "Wrapper($0)";
  EXPECT_THAT(ScriptOf(subject), HasSubstr("v0 = Wrapper(v0_part)"));
  EXPECT_FALSE(HasSubclasses(Searched(subject, [](const Case& each) { return HasOp(each, "op_1"); })));
  const Case kept = Searched(subject, HasSubclasses);
  EXPECT_THAT(ScriptOf(kept), HasSubstr("v0_part = torch.zeros(1)"));
}

}  // namespace
}  // namespace matchstick
