// The program without the ops at fault may hold a second bug, which the first one hid.
#include "minifier/pipeline/phases.h"
#include "minifier/reductions/cut.h"
#include "support/status_macros.h"

namespace matchstick {
namespace {

absl::Status TryWithout(const NodeSet& nodes, const Case& whole, const Oracle& oracle, Session& session) {
  std::optional<Case> rest = Cut(whole, nodes);
  if (!rest) return absl::OkStatus();
  rest->time_limit = 0;
  // The oracle itself keeps a failure with another signature.
  ASSIGN_OR_RETURN(const Trial trial, oracle.Try(*rest));
  // Wrong results have none to tell them apart, but this one does not need the first one's ops.
  if (trial.verdict == Verdict::kSame && trial.failure.diverges())
    session.AddOther("behind", *std::move(rest), trial.failure);
  return absl::OkStatus();
}

}  // namespace

absl::Status LookForSecondBug(const Task& task, const Start& start, const Case& smallest, const Oracle& oracle,
                              const Stop& stop) {
  if (!start.whole || start.whole->source_level || start.rules.test) return absl::OkStatus();
  // The program's other costs are known already, and a trial would disturb the measurement that is being verified.
  if (PolicyFor(smallest, start.rules.reference).measures) return absl::OkStatus();
  Case whole = *start.whole;
  RETURN_IF_ERROR(oracle.Observe(whole));
  NodeSet at_fault = Repeats(whole);
  for (const std::string& name : Statements(smallest.graph)) at_fault.insert(name.substr(0, name.find('/')));
  NodeSet not_own = at_fault;
  for (const Node& node : whole.graph.nodes) {
    if (node.source.library && !SwitchesMode(node)) not_own.insert(node.name);
  }
  // Building the kernels of the libraries' code would take as long as the whole search. So that code goes only as far
  // as their source, and only if the program itself did not get there.
  if (start.rules.reach <= Reach::kSource && PolicyFor(whole, start.rules.reference).stops_early &&
      not_own != at_fault) {
    Rules rules = start.rules;
    rules.reach = Reach::kSource;
    RETURN_IF_ERROR(TryWithout(at_fault, whole, TrialOracle(task.session, rules, stop), task.session));
  }
  return TryWithout(not_own, whole, oracle, task.session);
}

}  // namespace matchstick
