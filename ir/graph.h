// Walking, editing and checking graphs.
#ifndef MATCHSTICK_IR_GRAPH_H_
#define MATCHSTICK_IR_GRAPH_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ir/ir.h"

namespace matchstick {

using NodeSet = std::set<std::string>;

// The target that applies an autograd.Function, whose forward and backward subgraphs are its first two arguments.
inline constexpr std::string_view kAutogradFunction = "autograd_function";

// Visits every argument, nested ones included, parents first.
void VisitArguments(const Argument& argument, absl::FunctionRef<void(const Argument&)> visit);
void VisitArguments(const Node& node, absl::FunctionRef<void(const Argument&)> visit);
// The same, children first, so that a replacement is not visited again.
void RewriteArguments(Argument& argument, absl::FunctionRef<void(Argument&)> rewrite);
void RewriteArguments(Node& node, absl::FunctionRef<void(Argument&)> rewrite);

std::vector<std::string> Operands(const Node& node);
std::vector<std::string> Outputs(const Graph& graph);
std::vector<const Node*> Inputs(const Graph& graph);
const Node* FindNode(const Graph& graph, std::string_view name);
Node* FindNode(Graph& graph, std::string_view name);
const Graph* FindSubgraph(const Graph& graph, std::string_view name);
Graph* FindSubgraph(Graph& graph, std::string_view name);
void ReplaceUses(Graph& graph, const std::string& name, const Argument& replacement);

// The op without its namespace or overload: "add" for torch.ops.aten.add.Tensor.
std::string OpName(const Node& node);
// Whether the node writes to one of its operands, as far as its name and keywords tell.
bool Mutates(const Node& node);
bool IsSymbolic(const Node& node);
// Counts the calls that compute something, in subgraphs too. Unpacking, size arithmetic and mode switches are free.
int CountOps(const Graph& graph);

bool IsIdentifier(std::string_view text);
// Checks that names are unique and defined before use, and that targets are dotted names.
absl::Status VerifyGraph(const Graph& graph);

}  // namespace matchstick

#endif  // MATCHSTICK_IR_GRAPH_H_
