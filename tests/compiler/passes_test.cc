#include "compiler/passes/passes.h"

#include <algorithm>

#include "compiler/driver/plan.h"
#include "compiler/fake/rules.h"
#include "compiler/passes/decomposition.h"
#include "gmock/gmock.h"

namespace matchstick::compiler {
namespace {

using ::testing::HasSubstr;

class Pipeline : public testing::Test {
 protected:
  Ref Input(const Exprs& sizes, DType dtype = DType::kFloat32) {
    const FakeTensor tensor = {.dtype = dtype, .sizes = sizes, .strides = ContiguousStrides(sizes)};
    return {builder,
            builder.AddInput("input" + std::to_string(inputs++), builder.graph().WithNewStorages(Fake::Of(tensor)))};
  }

  // Verifies the IR after each pass, and returns the number of kernels.
  size_t Finish(const std::vector<Argument>& results) {
    builder.graph().SetResult(Argument::Tuple(results));
    graph = RunPasses(builder.graph(),
                      [](const std::string& /*pass*/, const TypedGraph& after) { VerifyTypedGraph(after); });
    schedule = Lower(graph);
    for (const auto pass : {Fuse, SplitReductions}) {
      pass(schedule);
      for (const Task& task : schedule.tasks) {
        if (task.kernel) VerifyKernel(*task.kernel);
      }
    }
    return std::ranges::count_if(schedule.tasks, [](const Task& task) { return task.kernel.has_value(); });
  }

  int64_t Count(const std::string& op) const {
    return std::ranges::count(graph.graph().nodes, Targets(op)[0], &Node::target);
  }

  Context context;
  Builder builder{context};
  TypedGraph graph{context};
  Schedule schedule;
  int inputs = 0;
};

TEST_F(Pipeline, EveryPointwiseRuleHasAFormula) {
  std::vector<Argument> results;
  const Ref real = Input({8}), whole = Input({8}, DType::kInt32), mask = Input({8}, DType::kBool);
  for (const auto& [target, rule] : Rules()) {
    if (rule.family != Family::kPointwise) continue;
    Node node = {.target = target};
    const bool bits = target.find("bitwise") != std::string::npos || target.find("shift") != std::string::npos;
    for (const Keyword& parameter : rule.signature.parameters) {
      const Ref& operand = parameter.name == "mask" || parameter.name == "condition" ? mask : (bits ? whole : real);
      node.args.push_back(node.args.size() < rule.signature.operands ? operand : Argument::Int(2));
    }
    results.push_back(builder.Emit(node));
  }
  EXPECT_GT(results.size(), 100);
  EXPECT_GT(Finish(results), 0);
}

TEST_F(Pipeline, ViewsShareAStorageAndPromotionFollowsRanks) {
  const Expr batch = context.shapes.NewSymbol(6, 2);
  const Ref x = Input({batch, 4, 5}, DType::kBFloat16);
  const Ref view = x("transpose.int", 0, 1)("select.int", 2, -1)("slice.Tensor", 1, 1);
  EXPECT_EQ(ToString(Fake::Of(view.fake())), "bfloat16[4, s0 - 1] strides [5, 20] at 24");
  EXPECT_EQ(view.fake().storage, x.fake().storage);
  EXPECT_NE(view.Reshape({-1}).fake().storage, x.fake().storage);
  EXPECT_EQ((x * Input({}, DType::kFloat64)).dtype(), DType::kBFloat16);
  EXPECT_EQ((x * Input({5}, DType::kFloat16)).dtype(), DType::kFloat32);
  EXPECT_EQ((Input({2}, DType::kUInt8) + Input({2}, DType::kInt8)).dtype(), DType::kInt16);
  EXPECT_EQ((Input({2}, DType::kInt8) * 0.5).dtype(), DType::kFloat32);
}

TEST_F(Pipeline, AShapeErrorNamesTheOpTheSizesAndTheLine) {
  const Node node = {.name = "sum",
                     .target = Targets("add.Tensor")[0],
                     .args = {Input({2, 3}), Input({4})},
                     .source = {"model.py", 12}};
  EXPECT_THAT([&] { builder.Add(node, {}); },
              testing::ThrowsMessage<ShapeError>(
                  HasSubstr("add.Tensor of float32[2, 3] and float32[4] at model.py:12: sizes 3 and 4")));
}

TEST_F(Pipeline, RepeatsAndCopiesGoUnlessTheyCanBeSeen) {
  const Ref x = Input({8});
  const Ref before = x("sin");
  const Ref unused = x("cos");
  const Ref sum = before("clone") + x("sin") * 1;
  x("copy_", sum);
  Finish({sum, x("sin"), x("sin"), x("clone")});
  EXPECT_EQ(Count("sin"), 3);
  EXPECT_EQ(Count("clone"), 1);
  EXPECT_EQ(Count("mul.Tensor") + Count("cos"), 0);
}

TEST_F(Pipeline, ANormFusesWithWhatIsAroundItAcrossViews) {
  const Expr batch = context.shapes.NewSymbol(6, 2), length = context.shapes.NewSymbol(9, 2);
  const Ref stream = Input({batch * length, 64}).Reshape({batch, length, 64}) + Input({batch, length, 64});
  const Argument normed = stream("native_layer_norm", Exprs{64}, Input({64}), Input({64}), 1e-5);
  const Ref heads = Ref(builder, normed.items[0]).Reshape({batch, length, 4, 16}) * Input({length, 1, 16});
  ASSERT_EQ(Finish({stream, heads, normed.items[1], normed.items[2]}), 1);
  EXPECT_THAT(ToString(schedule), testing::Not(HasSubstr("//")));
  EXPECT_THAT(context.shapes.conditions(), testing::IsEmpty());
}

TEST_F(Pipeline, AWriteDoesNotFuseWithAReadOfOtherElements) {
  const Ref x = Input({8, 8});
  x("copy_", x("t") + 1);
  EXPECT_EQ(Finish({}), 2);
}

TEST_F(Pipeline, ATableOfPairsIsNeverStored) {
  const Ref table = (Input({30000, 1}) - Input({30000}))("exp");
  Finish({table.Sum({0}), table.Sum({1})});
  for (const Step& step : MakePlan(schedule).steps) {
    for (const Allocation& each : step.allocations) EXPECT_LT(each.elements.constant(), 30000 * 1000);
  }
}

TEST_F(Pipeline, ADyingBufferIsOverwrittenAndReleased) {
  const Ref x = Input({8, 8});
  Finish({x("mm", x)("relu")("mm", x)});
  const Plan plan = MakePlan(schedule);
  ASSERT_EQ(plan.steps.size(), 4);
  EXPECT_EQ(plan.steps[1].allocations[0].donor, plan.steps[0].result.slot);
  EXPECT_THAT(plan.steps[2].releases, testing::Contains(plan.steps[1].allocations[0].slot));
}

TEST_F(Pipeline, AProductWithAnEpilogueIsNeverStored) {
  context.multipliers = [](DType /*dtype*/, bool /*skinny*/) { return std::vector{Multiplier::kRoutine}; };
  const Expr rows = context.shapes.NewSymbol(6, 2);
  Finish({Input({rows, 8})("mm", Input({8, 24}))("relu") + Input({24})});
  FuseEpilogues(schedule);
  const Plan plan = MakePlan(schedule);
  ASSERT_EQ(plan.steps.size(), 2);
  EXPECT_EQ(plan.steps[0].routine, Multiply);
  EXPECT_TRUE(plan.steps[0].launch.has_value());
  EXPECT_EQ(plan.steps[0].allocations.size(), 1);
  EXPECT_THAT(context.shapes.conditions(), testing::IsEmpty());
}

TEST_F(Pipeline, ThreadsShareAScatterOnlyAlongWhatItDoesNotIndex) {
  const Ref rows = Input({500}, DType::kInt64);
  Finish({Input({9, 512})("index_add", 0, rows, Input({500, 512})), Input({9})("index_add", 0, rows, Input({500}))});
  Exprs items;
  for (const Step& step : MakePlan(schedule).steps) {
    if (step.launch && step.launch->source.find("checked(") != std::string::npos) items.push_back(step.launch->items);
  }
  EXPECT_EQ(items, (Exprs{4, 1}));
}

}  // namespace
}  // namespace matchstick::compiler
