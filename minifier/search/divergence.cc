#include "minifier/search/divergence.h"

#include <algorithm>

#include "minifier/reductions/cut.h"
#include "support/status_macros.h"

namespace matchstick {

absl::StatusOr<std::optional<Origin>> WatchEveryValue(const Oracle& oracle, const Case& subject) {
  if (!Alike(subject.aspect, Aspect::kOutputs) || subject.source_level) return std::nullopt;
  Case exposed = subject;
  exposed.graph.result.items.clear();
  exposed.differentiated.clear();
  for (const Node& node : subject.graph.nodes) {
    if (node.kind != Node::Kind::kInput && node.yields == Node::Yields::kTensor) {
      exposed.graph.result.items.push_back(Argument::Reference(node.name));
    }
  }
  Tidy(exposed);
  ASSIGN_OR_RETURN(const Trial trial, oracle.Try(exposed));
  const std::vector<std::string> outputs = Outputs(exposed.graph);
  if (trial.wrong.empty() || trial.wrong[0] >= std::ssize(outputs)) return std::nullopt;
  return Origin{outputs[trial.wrong[0]], trial.failure.divergence};
}

absl::StatusOr<Origin> BisectOrigin(const Oracle& oracle, const Case& subject, const Divergence& whole) {
  std::vector<std::string> order = Statements(subject.graph);
  if (order.empty()) return Origin{.divergence = whole};
  if (subject.aspect == Aspect::kGradients) std::reverse(order.begin(), order.end());
  Divergence divergence = whole;
  int64_t right = 0;
  int64_t wrong = std::ssize(order);
  while (wrong - right > 1) {
    const int64_t middle = (right + wrong) / 2;
    const std::optional<Case> part = KeepOnly(subject, {order.begin(), order.begin() + middle});
    ASSIGN_OR_RETURN(const Trial trial, part ? oracle.Try(*part) : Trial());
    (trial.verdict == Verdict::kSame ? wrong : right) = middle;
    if (trial.verdict == Verdict::kSame) divergence = trial.failure.divergence;
  }
  return Origin{order[wrong - 1], divergence};
}

}  // namespace matchstick
