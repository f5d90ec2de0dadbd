// Small cases for tests, and an oracle that judges them in process.
#ifndef MATCHSTICK_TESTS_CASES_H_
#define MATCHSTICK_TESTS_CASES_H_

#include <unistd.h>

#include <atomic>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "minifier/checks/check.h"
#include "minifier/sandbox/observer.h"
#include "minifier/search/oracle.h"
#include "support/files.h"

namespace matchstick {

inline Tensor& AddInput(Case& subject, const std::string& name, const Sizes& sizes,
                        Fill fill = {.kind = Fill::Kind::kNormal}) {
  if (subject.calls.empty()) subject.calls.emplace_back();
  subject.graph.nodes.push_back({.name = name, .kind = Node::Kind::kInput});
  subject.storages[name] = {.size = CountElements(sizes), .fill = std::move(fill)};
  return subject.calls[0].values[name].tensor = {.storage = name, .sizes = sizes, .strides = ContiguousStrides(sizes)};
}

inline Node& AddOp(Case& subject, const std::string& name, const std::string& target,
                   const std::vector<std::string>& operands) {
  Node node = {.name = name, .target = target, .label = name};
  for (const std::string& operand : operands) node.args.push_back(Argument::Reference(operand));
  subject.graph.result = Argument::Tuple({Argument::Reference(name)});
  return subject.graph.nodes.emplace_back(node);
}

// A chain of ops, in which op_i makes vi.
inline Case Chain(int ops) {
  Case subject;
  AddInput(subject, "v0", {4});
  for (int i = 1; i <= ops; ++i) {
    AddOp(subject, "v" + std::to_string(i), "op_" + std::to_string(i), {"v" + std::to_string(i - 1)});
  }
  return subject;
}

inline bool HasOp(const Case& subject, const std::string& target) {
  for (const Node& node : subject.graph.nodes) {
    if (node.target == target) return true;
  }
  return false;
}

class PredicateOracle : public Oracle {
 public:
  explicit PredicateOracle(std::function<bool(const Case&)> fails) : fails_(std::move(fails)) {}

  absl::StatusOr<Trial> Try(const Case& candidate) const override {
    ++trials;
    EXPECT_EQ(VerifyCase(candidate), absl::OkStatus());
    return Trial{.verdict = fails_(candidate) ? Verdict::kSame : Verdict::kPasses};
  }

  // Every op gives a tensor of four elements.
  absl::Status Observe(Case& subject) const override {
    for (const Node& node : subject.graph.nodes) {
      if (node.kind == Node::Kind::kInput || node.yields != Node::Yields::kTensor) continue;
      subject.storages[node.name] = {.size = 4, .fill = {.kind = Fill::Kind::kNormal}};
      for (Call& call : subject.calls)
        call.values[node.name].tensor = {.storage = node.name, .sizes = {4}, .strides = {1}};
    }
    subject.observed = true;
    return absl::OkStatus();
  }

  mutable std::atomic<int> trials = 0;

 private:
  std::function<bool(const Case&)> fails_;
};

class FolderTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(MakeFolder(folder).ok()); }
  void TearDown() override { RemoveTree(folder); }

  Observer observer;
  const Path folder = Path(testing::TempDir()) / ("matchstick_test_" + std::to_string(getpid()));
};

}  // namespace matchstick

#endif  // MATCHSTICK_TESTS_CASES_H_
