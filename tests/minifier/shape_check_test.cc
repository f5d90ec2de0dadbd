#include "minifier/search/shape_check.h"

#include "tests/cases.h"

namespace matchstick {
namespace {

TEST(ShapeCheck, OnlySizesThatAreSureNotToFitAreRejected) {
  Case subject;
  AddInput(subject, "x", {2, 6}).strides = {1, 2};
  AddInput(subject, "y", {4});
  Node& view = AddOp(subject, "rows", "view", {"x"});
  view.kind = Node::Kind::kMethod;
  view.args.insert(view.args.end(), {Argument::Int(-1), Argument::Int(4)});
  AddOp(subject, "wave", "torch.sin", {"rows"});
  AddOp(subject, "sum", "operator.add", {"wave", "y"});
  EXPECT_EQ(FindShapeFault(subject), std::nullopt);

  subject.calls[0].values["y"].tensor.sizes = {3};
  EXPECT_EQ(FindShapeFault(subject), "add: sizes 4 and 3 do not broadcast in dimension 1");
  FindNode(subject.graph, "wave")->target = "mine.sin";
  EXPECT_EQ(FindShapeFault(subject), std::nullopt);
  subject.calls[0].values["x"].tensor.sizes = {2, 5};
  EXPECT_THAT(FindShapeFault(subject), testing::Optional(testing::HasSubstr("10 elements")));
}

}  // namespace
}  // namespace matchstick
