#include <random>

#include "compiler/errors.h"
#include "compiler/loops/axes.h"
#include "compiler/symbolic/shapes.h"
#include "gmock/gmock.h"

namespace matchstick::compiler {
namespace {

TEST(Expr, EqualValuesHaveOneForm) {
  const Expr a = Expr::Size(0, 2), b = Expr::Size(1, 2);
  EXPECT_EQ((a + 1) * (b - 1), b * a + b - a - 1);
  EXPECT_EQ(FloorDiv(a * b * 6 + 2, b * 3), a * 2);
  EXPECT_EQ(FloorDiv(FloorDiv(a - 10, 5) - 2, 2), FloorDiv(a, 10) - 2);
  EXPECT_EQ(FloorDiv(a, 8) * 8 + Mod(a, 8), a);
  EXPECT_EQ(Mod(a * 4, 2), 0);
  EXPECT_EQ(Min(a, a * b), a);
  EXPECT_EQ(ToString(FloorDiv(a - 1, b) * 2 - a), "-s0 + 2 * ((s0 - 1) // s1)");
  EXPECT_THROW(Expr(INT64_MAX) + 1, Unsupported);
}

TEST(Expr, AnIndexIsTakenApartByItsRanges) {
  const Expr rows = Expr::Size(0, 2), length = Expr::Size(1, 2) - 1;
  const Kernel kernel = {.axes = {{rows}, {length}, {64}}};
  EXPECT_EQ(Unflatten(FlatIndex(kernel), kernel.axes),
            (Exprs{kernel.Variable(0), kernel.Variable(1), kernel.Variable(2)}));
  EXPECT_TRUE(NeverNegative(7 - Mod(rows, 8)));
  EXPECT_FALSE(NeverNegative(6 - Mod(rows, 8)));
}

// Each expression is built beside its plain value, for one choice of its symbols.
TEST(Expr, SimplifyingAndProvingAreSound) {
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  const auto floored = [](int64_t a, int64_t b) {
    return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
  };
  int proofs = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::vector<int64_t> sizes = {2 + below(6), 2 + below(6)};
    const std::vector<int64_t> indices = {below(sizes[0]), below(4)};
    std::vector<std::pair<Expr, int64_t>> made = {{Expr::Size(0, 2), sizes[0]},
                                                  {Expr::Size(1, 2), sizes[1]},
                                                  {Expr::Axis(0, Expr::Size(0, 2)), indices[0]},
                                                  {Expr::Axis(1, 4), indices[1]},
                                                  {4, 4},
                                                  {-3, -3},
                                                  {2, 2}};
    for (int step = 0; step < 6; ++step) {
      const auto [x, a] = made[step > 0 && below(2) == 0 ? std::ssize(made) - 1 : below(std::ssize(made))];
      const auto [y, b] = made[below(std::ssize(made))];
      const int64_t op = below(b == 0 ? 5 : 8);
      if (op < 2) made.emplace_back(op == 0 ? x + y : x - y, op == 0 ? a + b : a - b);
      if (op == 2) made.emplace_back(x * y, a * b);
      if (op == 3 || op == 4)
        made.emplace_back(op == 3 ? Min(x, y) : Max(x, y), op == 3 ? std::min(a, b) : std::max(a, b));
      if (op > 4)
        made.emplace_back(op < 7 ? FloorDiv(x, y) : Mod(x, y), op < 7 ? floored(a, b) : a - b * floored(a, b));
      const auto& [expr, value] = made.back();
      const Expr at = Substitute(
          expr, [&](const Atom& atom) { return (atom.kind == Atom::Kind::kSize ? sizes : indices)[atom.id]; });
      ASSERT_EQ(ToString(at), std::to_string(value))
          << ToString(x) << " op " << op << " " << ToString(y) << " gave " << ToString(expr);
      ASSERT_TRUE(value >= 0 || !NeverNegative(expr)) << ToString(expr);
      proofs += static_cast<int>(!expr.is_constant() && NeverNegative(expr));
    }
  }
  EXPECT_GT(proofs, 3000);
}

TEST(Shapes, OnlyWhatCannotBeProvedIsGuarded) {
  Shapes shapes;
  const Expr a = shapes.NewSymbol(24, 2), b = shapes.NewSymbol(24, 2);
  EXPECT_TRUE(shapes.Less(a, a * b));
  EXPECT_FALSE(shapes.Equal(a, 1));
  EXPECT_THAT(shapes.conditions(), testing::IsEmpty());

  EXPECT_TRUE(shapes.Equal(a, b));
  EXPECT_TRUE(shapes.Equal(a * a, a * b));
  EXPECT_TRUE(shapes.AtMost(a, 100));
  EXPECT_TRUE(shapes.AtMost(b, 200));
  ASSERT_THAT(shapes.conditions(), testing::SizeIs(2));
  EXPECT_EQ(ToString(shapes.conditions()[1]), "100 >= s0");

  const Expr eighth = shapes.AsSize(FloorDiv(a, 8));
  EXPECT_TRUE(shapes.Equal(eighth * 8, a));
  EXPECT_EQ(Mod(shapes.Simplify(b), 4), 0);
  EXPECT_THROW(shapes.Equal(shapes.NewUnbacked(), 3), Unsupported);
}

}  // namespace
}  // namespace matchstick::compiler
