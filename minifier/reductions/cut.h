// Taking nodes out of a case so that what remains still runs.
#ifndef MATCHSTICK_MINIFIER_REDUCTIONS_CUT_H_
#define MATCHSTICK_MINIFIER_REDUCTIONS_CUT_H_

#include <optional>
#include <string>
#include <vector>

#include "minifier/case/case.h"

namespace matchstick {

// Whether the node turns grad mode, autocast or the like on or off for the nodes after it.
bool SwitchesMode(const Node& node);
// Its result holds anything until it has been waited for.
bool StartsCollective(const Node& node);
// The nodes that are removed on their own account. Size arithmetic goes when nothing uses it, and mode switches stay
// around whatever they cover.
std::vector<std::string> Statements(const Graph& graph);

enum class Expose {
  kDangling,  // The values that nothing reads any more become outputs.
  kFrontier,  // So does every value that a removed node read.
};

// Removes the nodes. One that is still used becomes an input with its recorded value, or stays if it has none.
// Nothing if no node could go, or if no op would be left.
std::optional<Case> Cut(const Case& subject, NodeSet removed, Expose expose = Expose::kDangling);
std::optional<Case> KeepOnly(const Case& subject, const NodeSet& kept);
// An observed case cut down to its focus.
std::optional<Case> Focused(Case subject);

// The statements of an observed case that only do again what an earlier one from the same line did, as every layer
// after a model's first does.
NodeSet Repeats(const Case& subject);

// Removes the nodes that nothing uses and that have no effect, starting from `suspects` and going on to their operands.
void RemoveUnused(Graph& graph, NodeSet suspects);
// Puts `replacement` wherever the node is used, and removes the node with what only it needed.
void ReplaceNode(Graph& graph, const std::string& name, const Argument& replacement);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REDUCTIONS_CUT_H_
