#include "minifier/checks/comparison.h"

#include <vector>

#include "gtest/gtest.h"

namespace matchstick {
namespace {

using Int64List = std::vector<int64_t>;

TEST(ComparisonOfTypes, AnotherDtypeOrShapeIsAsWrongAsCanBe) {
  const Int64List sizes = {2, 3};
  const ResultType eager = {"float32", sizes};
  const double worst = Compare(std::vector{1.0}, std::vector{2.0}, std::vector{0.0}, 0).severity;
  EXPECT_EQ(CompareTypes({"float32", Int64List{2, 3}}, eager).wrong, 0);
  EXPECT_EQ(CompareTypes({"float16", sizes}, eager).severity, worst);
  EXPECT_EQ(CompareTypes({"float32", Int64List{3, 2}}, eager).severity, worst);
  EXPECT_EQ(CompareTypes({"float32", Int64List{2, 3, 1}}, eager).wrong, 1);
}

TEST(ComparisonOfAliasing, OnlyWhoSharesWithWhomCounts) {
  EXPECT_EQ(CompareAliasing(Int64List{8, 16, 8}, Int64List{32, 8, 32}).severity, 0);
  EXPECT_EQ(CompareAliasing({}, {}).severity, 0);
}

TEST(ComparisonOfAliasing, ResultsWithoutMemoryShareNothing) {
  EXPECT_EQ(CompareAliasing(Int64List{0, 0}, Int64List{8, 16}).severity, 0);
}

TEST(ComparisonOfAliasing, NamesTheFirstResultThatDiffersAndItsPartner) {
  const Int64List shared = {8, 16, 16, 8};
  const Int64List apart = {8, 16, 24, 32};
  for (const AliasingDifference& found : {CompareAliasing(shared, apart), CompareAliasing(apart, shared)}) {
    EXPECT_GT(found.severity, 1);
    EXPECT_EQ(found.result, 2);
    EXPECT_EQ(found.other, 1);
  }
}

TEST(ComparisonOfValues, OnlyAnErrorFarPastItsAllowanceIsGross) {
  const Comparison slight = Compare(std::vector{1.005}, std::vector{1.0}, std::vector{0.0}, 1.2e-7);
  EXPECT_EQ(slight.wrong, 1);
  EXPECT_FALSE(slight.gross);
  EXPECT_TRUE(Compare(std::vector{1.5}, std::vector{1.0}, std::vector{0.0}, 1.2e-7).gross);
}

}  // namespace
}  // namespace matchstick
