#include "ir/dtype.h"

#include "compiler/fake/dtype.h"
#include "compiler/symbolic/expr.h"
#include "gtest/gtest.h"
#include "ir/strides.h"

namespace matchstick::compiler {
namespace {

TEST(Dtypes, AreFoundByNameAndNumberAndOnlyTenAreLowered) {
  std::string lowered;
  for (const Dtype& row : kDtypes) {
    EXPECT_EQ(&FindDtype(row.name), &row);
    EXPECT_EQ(&FindDtype(row.number), &row);
    if (IsLowered(DTypeNamed(row.name))) lowered += Name(DTypeNamed(row.name)) + " ";
  }
  EXPECT_EQ(lowered, "float32 int64 bool bfloat16 float16 float64 int8 int16 int32 uint8 ");
  EXPECT_EQ(DTypeNamed("qint8"), DType::kUnknown);
  EXPECT_EQ(Name(static_cast<DType>(12)), "dtype12");
  EXPECT_FALSE(IsLowered(static_cast<DType>(12)));
}

TEST(Strides, AreDenseForIntegersAndSymbolsAlike) {
  EXPECT_EQ(DenseStrides({2, 3, 0, 5}, {0, 2, 3, 1}), (Dims{15, 1, 15, 3}));
  const Expr size = Expr::Size(0, 2);
  EXPECT_EQ(ContiguousStrides(Exprs{2, size, 0, 5}), (Exprs{size * 5, 5, 5, 1}));
}

}  // namespace
}  // namespace matchstick::compiler
