#include "minifier/search/search.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "minifier/case/values.h"
#include "minifier/emit/emit_script.h"
#include "minifier/reductions/cut.h"
#include "minifier/search/divergence.h"
#include "minifier/search/flakiness.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Op i is called op_i, and reads one or two recent values.
Case RandomCase(int ops, unsigned seed) {
  std::mt19937 random(seed);
  Case subject;
  AddInput(subject, "v0", {4});
  for (int i = 1; i <= ops; ++i) {
    std::vector<std::string> operands = {absl::StrCat("v", i - 1)};
    if (random() % 2 == 0) operands.push_back(absl::StrCat("v", i - 1 - random() % std::min(i, 5)));
    AddOp(subject, absl::StrCat("v", i), absl::StrCat("op_", i), operands);
  }
  return subject;
}

Case Reduced(const Case& subject, PredicateOracle& oracle, int jobs = 1, Tier tier = Tier::kDetails) {
  Search search(oracle, {{subject}}, {.jobs = jobs});
  EXPECT_EQ(search.Reduce(tier), absl::OkStatus());
  return search.best().subject;
}

Case Reduced(const Case& subject, const std::function<bool(const Case&)>& fails) {
  PredicateOracle oracle(fails);
  return Reduced(subject, oracle);
}

// Hangs as recorded from 30 ops on, and somewhere else below that.
class BlowUpOracle : public PredicateOracle {
 public:
  BlowUpOracle() : PredicateOracle([](const Case& subject) { return CountOps(subject.graph) >= 30; }) {}

  absl::StatusOr<Trial> Try(const Case& candidate) const override {
    if (PredicateOracle::Try(candidate)->verdict == Verdict::kSame) return Trial{.verdict = Verdict::kSame};
    ++vain_waits;
    return Trial{.verdict = Verdict::kOther, .failure = {.check = CheckNamed("hang")}};
  }

  mutable int vain_waits = 0;
};

TEST(Search, StopsWaitingAtTheEdgeOfABlowUp) {
  Case subject = RandomCase(80, 1);
  subject.time_limit = 100;
  BlowUpOracle oracle;
  EXPECT_LE(CountOps(Reduced(subject, oracle, 1, Tier::kOps).graph), 40);
  EXPECT_EQ(oracle.vain_waits, 6);
}

TEST(Search, KeepsTheLinesOfASmallerCase) {
  Case subject = RandomCase(9, 1);
  for (size_t i = 1; i < subject.graph.nodes.size(); ++i) subject.graph.nodes[i].source = {"model.py", i > 3 ? 2 : 1};
  ASSERT_EQ(PredicateOracle(nullptr).Observe(subject), absl::OkStatus());
  const Case smallest = KeepOnly(subject, {"v9"}).value_or(Case());
  EXPECT_EQ(CountOps(KeepLinesOf(smallest)(subject).value_or(Case()).graph), 6);
}

TEST(Search, FindsExactlyTheOpsThatMatterWhateverTheJobs) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    std::set<std::string> needed;
    while (needed.size() <= seed % 4) needed.insert(absl::StrCat("op_", 1 + random() % 40));
    PredicateOracle oracle([&](const Case& subject) {
      return std::all_of(needed.begin(), needed.end(), [&](const std::string& op) { return HasOp(subject, op); });
    });
    const Case alone = Reduced(RandomCase(40, seed), oracle, 1, Tier::kOps);
    EXPECT_EQ(CountOps(alone.graph), needed.size()) << "seed " << seed;
    EXPECT_EQ(ScriptOf(Reduced(RandomCase(40, seed), oracle, 4, Tier::kOps)), ScriptOf(alone)) << "seed " << seed;
  }
}

TEST(Search, KeepsOpsConnectedWhereTheBugIsInTheirFusion) {
  const Case result = Reduced(RandomCase(30, 1), [](const Case& subject) {
    NodeSet reached;
    for (const Node& node : subject.graph.nodes) {
      for (const std::string& operand : Operands(node)) {
        if (node.target == "op_8" || reached.contains(operand)) reached.insert(node.name);
      }
    }
    return reached.contains("v20");
  });
  EXPECT_THAT(Statements(result.graph), ElementsAre("v8", "v20"));
}

TEST(Search, TenTimesTheOpsTakeUnderThreeTimesTheTrials) {
  const auto trials = [](int ops) {
    PredicateOracle oracle([ops](const Case& subject) { return HasOp(subject, absl::StrCat("op_", ops * 2 / 3)); });
    EXPECT_EQ(CountOps(Reduced(RandomCase(ops, 0), oracle, 1, Tier::kOps).graph), 1);
    return oracle.trials.load();
  };
  EXPECT_LT(trials(2000), 3 * trials(200));
}

TEST(Search, KeepsItsBestWhenStopped) {
  struct Stopping : PredicateOracle {
    using PredicateOracle::PredicateOracle;
    absl::StatusOr<Trial> Try(const Case& candidate) const override {
      return trials < 2 ? PredicateOracle::Try(candidate) : absl::CancelledError("stop");
    }
  } oracle([](const Case& subject) { return HasOp(subject, "op_1"); });
  Search search(oracle, {{RandomCase(40, 0)}}, {});
  EXPECT_TRUE(absl::IsCancelled(search.Reduce(Tier::kDetails)));
  EXPECT_EQ(CountOps(search.best().subject.graph), 10);
}

TEST(Guesses, StartAtTheBlamedLineOfTheFirstLayer) {
  Case subject = RandomCase(100, 0);
  for (const char* name : {"v30", "v70"}) FindNode(subject.graph, name)->source = {.file = "model.py", .line = 5};
  ASSERT_TRUE(PredicateOracle(nullptr).Observe(subject).ok());
  const Edits guesses = Guesses(subject, {.blamed = {{.file = "model.py", .line = 5}}});
  EXPECT_THAT(Statements(guesses.at(0)(subject).value_or(Case()).graph), ElementsAre("v30"));
}

TEST(Guesses, StartAtTheBlamedOpOfALine) {
  Case subject = RandomCase(100, 0);
  for (const char* name : {"v30", "v31", "v32"})
    FindNode(subject.graph, name)->source = {.file = "model.py", .line = 5};
  for (const char* name : {"v10", "v31"}) FindNode(subject.graph, name)->target = "torch.ops.aten.relu_.default";
  ASSERT_TRUE(PredicateOracle(nullptr).Observe(subject).ok());
  const Edits guesses = Guesses(subject, {.blamed = {{.file = "model.py", .line = 5}}, .suspects = {"relu"}});
  EXPECT_THAT(Statements(guesses.at(0)(subject).value_or(Case()).graph), ElementsAre("v31"));
}

TEST(Guesses, GoToTheLayerThatHasTheBlamedOp) {
  Case subject = RandomCase(100, 0);
  const SourceLine line = {.file = "model.py", .line = 5};
  for (const char* name : {"v10", "v40", "v70"}) FindNode(subject.graph, name)->source = line;
  for (const char* name : {"v40", "v70"}) FindNode(subject.graph, name)->target = "torch.relu";
  ASSERT_TRUE(PredicateOracle(nullptr).Observe(subject).ok());
  const auto first = [&](const Failure& failure) {
    return Statements(Guesses(subject, failure).at(0)(subject).value_or(Case()).graph);
  };
  EXPECT_THAT(first({.blamed = {line}, .suspects = {"relu"}}), ElementsAre("v40"));
  EXPECT_THAT(first({.blamed = {line}, .suspects = {"relu"}, .nodes = {"v70", "v20"}}), ElementsAre("v70"));
}

// A case without its first op never ends, unless it is called off.
class StuckOracle : public PredicateOracle {
 public:
  StuckOracle() : PredicateOracle([](const Case& /*subject*/) { return true; }) {}

  absl::StatusOr<Trial> Speculate(const Case& candidate, const std::function<bool()>& unwanted) const override {
    if (FindNode(candidate.graph, "v1") != nullptr) {
      stuck_.WaitForNotification();
      return Try(candidate);
    }
    stuck_.Notify();
    while (!unwanted()) std::this_thread::yield();
    return absl::AbortedError("unwanted");
  }

 private:
  mutable absl::Notification stuck_;
};

TEST(Search, AWinCallsOffTheTrialsAfterIt) {
  StuckOracle oracle;
  Case subject = RandomCase(8, 0);
  ASSERT_TRUE(oracle.Observe(subject).ok());
  const auto keep = [](const char* name) -> Edit {
    return [name](const Case& base) { return KeepOnly(base, {name}); };
  };
  const auto winner = FirstWinner(oracle, subject, {keep("v1"), keep("v5")}, /*jobs=*/2);
  ASSERT_EQ(winner.status(), absl::OkStatus());
  EXPECT_THAT(Statements(winner->value_or(Winner()).step.subject.graph), ElementsAre("v1"));
}

TEST(Reductions, LeaveOnlyTheDetailsThatMatter) {
  Case subject;
  Fill values = {.kind = Fill::Kind::kLiteral, .elements = std::vector<std::string>(120, "0.37")};
  values.elements[119] = "nan";
  AddInput(subject, "x", {3, 40}, values).strides = {1, 3};
  AddInput(subject, "y", {3, 40}).parameter = true;
  subject.storages["y"].dtype = subject.calls[0].values["y"].tensor.dtype = "float16";
  AddOp(subject, "z", "op", {"x", "y"}).kwargs = {{"alpha", Argument::Int(2)}, {"beta", Argument::Int(3)}};
  subject.settings = {{"needed = 1"}, {"idle = 1"}};
  subject.options = {{"fullgraph", Argument::Code("True")}};
  subject.calls.push_back(subject.calls[0]);
  const std::string text = EmitScript(Reduced(subject, [](const Case& candidate) {
                             const std::string script = ScriptOf(candidate);
                             return testing::Value(script, AllOf(HasSubstr("op(x, y"), HasSubstr("beta=3"),
                                                                 HasSubstr("needed"), HasSubstr("nan"))) &&
                                    candidate.calls[0].values.at("x").tensor.sizes.back() >= 16;
                           })).text;
  EXPECT_THAT(text, HasSubstr("op(x, y, beta=3)\n"));
  EXPECT_THAT(text, testing::EndsWith("needed = 1\n\nx = torch.zeros(16)\nx[15] = float(\"nan\")\ny = torch.zeros(1)\n"
                                      "compiled = torch.compile(forward)\ncompiled(x, y)\n"));
}

TEST(Reductions, FillALargeInputWithItsPadding) {
  Case subject;
  Fill values = {.kind = Fill::Kind::kLiteral, .elements = std::vector<std::string>(1000, "-100.0")};
  values.elements[0] = values.elements[500] = "7.0";
  AddInput(subject, "x", {1000}, values);
  AddOp(subject, "y", "op", {"x"});
  const Case result = Reduced(subject, [](const Case& candidate) {
    const Storage& storage = candidate.storages.at(candidate.calls[0].values.at("x").tensor.storage);
    return storage.size == 1000 && std::ranges::count(storage.fill.elements, "-100.0") > 0;
  });
  EXPECT_THAT(ScriptOf(result), HasSubstr("x = torch.full((1000,), -100.0)\n"));
}

TEST(Reductions, InlineASubgraphThatTheFailureDoesNotNeed) {
  Case subject;
  AddInput(subject, "v0", {4});
  Node& call = AddOp(subject, "pair", "wrap", {"v0"});
  call.yields = Node::Yields::kTuple;
  call.args.insert(call.args.begin(), {.kind = Argument::Kind::kSubgraph, .text = "body"});
  AddOp(subject, "first", "operator.getitem", {"pair"}).args.push_back(Argument::Int(0));
  subject.graph.subgraphs = {RandomCase(9, 0).graph};
  subject.graph.subgraphs[0].name = "body";
  const auto mentions = [](const std::string& left, const std::string& right) {
    return [=](const Case& candidate) {
      return testing::Value(ScriptOf(candidate), AllOf(HasSubstr(left), HasSubstr(right)));
    };
  };
  EXPECT_THAT(EmitScript(Reduced(subject, mentions("op_4(", "op_4("))).text, Not(HasSubstr("body")));
  EXPECT_EQ(CountOps(Reduced(subject, mentions("op_4(", "wrap(body")).graph), 2);
}

TEST(Divergence, IsBisectedWhenWatchingHidesIt) {
  Case subject = RandomCase(50, 0);
  subject.aspect = Aspect::kOutputs;
  PredicateOracle oracle(
      [](const Case& candidate) { return HasOp(candidate, "op_17") && Outputs(candidate.graph).size() < 10; });
  ASSERT_TRUE(oracle.Observe(subject).ok());
  EXPECT_FALSE(WatchEveryValue(oracle, subject)->has_value());
  EXPECT_EQ(BisectOrigin(oracle, subject, {})->node, "v17");
}

TEST(Flakiness, IsMeasuredAndSetsTheAttempts) {
  int runs = 0;
  PredicateOracle oracle([&](const Case& /*candidate*/) { return ++runs % 4 == 0; });
  const Rate rate = *MeasureRate(oracle, RandomCase(1, 0), 4, 1);
  EXPECT_EQ(std::pair(rate.failures, rate.runs), std::pair(5, 20));
  EXPECT_LT(std::pow(0.75, AttemptsFor(rate, 1000)), 1e-3);
  EXPECT_EQ(AttemptsFor({4, 4}, 1000), 1);
}

}  // namespace
}  // namespace matchstick
