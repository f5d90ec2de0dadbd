#include "ir/graph.h"

#include "ir/graph_json.h"
#include "nlohmann/json.hpp"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Graph Parse(const char* text) { return nlohmann::json::parse(text).get<Graph>(); }

constexpr const char* kNested = R"({
  "nodes": [
    {"name": "x", "kind": "input", "symbols": ["s0", ""]},
    {"name": "n", "kind": "method", "target": "size", "args": [{"node": "x"}, 0], "yields": "scalar"},
    {"name": "pair", "target": "torch.ops.higher_order.wrap", "args": [{"subgraph": "body"}, {"node": "x"}], "yields": "tuple"},
    {"name": "first", "target": "operator.getitem", "args": [{"node": "pair"}, 0]},
    {"name": "y", "target": "vendor.unheard_of", "args": [{"list": [{"node": "first"}, {"slice": [1, {"node": "n"}, {"code": "None"}]}]}],
     "kwargs": [{"name": "how", "value": {"dict": ["key", {"code": "0.5"}]}}]}],
  "result": {"tuple": [{"node": "y"}]},
  "subgraphs": [{"name": "body", "nodes": [{"name": "x", "kind": "input"}, {"name": "z", "target": "torch.sin", "args": [{"node": "x"}]}],
                 "result": {"tuple": [{"node": "z"}]}}]})";

TEST(Graph, SurvivesJson) {
  const Graph graph = Parse(kNested);
  EXPECT_EQ(VerifyGraph(graph), absl::OkStatus());
  EXPECT_EQ(nlohmann::json(graph).get<Graph>(), graph);
  EXPECT_THAT(Operands(*FindNode(graph, "y")), ElementsAre("first", "n"));
}

TEST(Graph, CountsOpsInSubgraphsButNotUnpackingOrSizes) { EXPECT_EQ(CountOps(Parse(kNested)), 3); }

TEST(Graph, RefusesWhatCouldNotBeEmitted) {
  const auto fault = [](const char* text) { return std::string(VerifyGraph(Parse(text)).message()); };
  EXPECT_THAT(fault(R"({"nodes": [{"name": "a", "target": "f", "args": [{"node": "b"}]}]})"),
              HasSubstr("before it is defined"));
  EXPECT_THAT(fault(R"x({"nodes": [{"name": "a", "target": "f(); g"}]})x"), HasSubstr("not a name"));
  EXPECT_THAT(fault(R"({"nodes": [{"name": "a", "target": "f"}, {"name": "a", "target": "f"}]})"), HasSubstr("twice"));
  EXPECT_THAT(fault(R"({"nodes": [{"name": "a", "target": "f", "args": [{"subgraph": "s"}]}]})"),
              HasSubstr("missing subgraph"));
  EXPECT_THAT(fault(R"({"subgraphs": [{"name": "s", "subgraphs": [{"name": "t"}]}]})"), HasSubstr("of its own"));
}

TEST(Graph, KnowsMutationByNameAndKeyword) {
  EXPECT_TRUE(Mutates({.target = "torch.ops.aten.add_.Tensor"}));
  EXPECT_TRUE(Mutates({.target = "operator.setitem"}));
  EXPECT_TRUE(Mutates({.target = "torch.gather", .kwargs = {{"out", Argument::Reference("y")}}}));
  EXPECT_FALSE(Mutates({.target = "operator.and_"}));
  EXPECT_FALSE(Mutates({.target = "__eq__"}));
}

}  // namespace
}  // namespace matchstick
