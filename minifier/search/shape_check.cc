#include "minifier/search/shape_check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/fake/rules.h"

namespace matchstick {
namespace {

using compiler::Fake;

// A torch-level call as the ATen op of its name would take it, or nothing if they may mean different things.
std::optional<Node> Respelled(Node node) {
  static const auto& other_names = *new std::map<std::string, std::string>{
      {"truediv", "div"}, {"reshape", "view"}, {"contiguous", "clone"}, {"size", "sym_size"}, {"numel", "sym_numel"}};
  std::string op = OpName(node);
  const bool aten = node.target.starts_with(compiler::kAten);
  const bool functional = node.target == "torch.nn.functional." + op && (op == "relu" || op == "gelu" || op == "silu");
  if (!aten && !functional && node.kind != Node::Kind::kMethod && node.target != "torch." + op &&
      node.target != "operator." + op)
    return std::nullopt;
  if (op.find("stride") != std::string::npos || op.find("offset") != std::string::npos) return std::nullopt;
  if (const auto found = other_names.find(op); found != other_names.end()) op = found->second;
  const bool spreads = !aten && (op == "view" || op == "expand" || op == "permute") && node.args.size() > 2;
  if (spreads) node.args = {node.args[0], Argument::Tuple({node.args.begin() + 1, node.args.end()})};
  node.target = op;
  return node;
}

Fake Infer(const Node& node, const compiler::TypedGraph& graph) {
  const std::optional<Node> respelled = Respelled(node);
  if (!respelled) return {.kind = Fake::Kind::kObject};
  std::vector<std::string> targets = {node.target};
  for (const char* overload : {"default", "Tensor", "int", "dim_IntList", "dim", "self"}) {
    if (!node.target.starts_with(compiler::kAten))
      targets.push_back(absl::StrCat(std::string(compiler::kAten), respelled->target, ".", overload));
  }
  for (const std::string& target : targets) {
    const compiler::Rule* rule = compiler::FindRule(target);
    if (rule == nullptr) continue;
    Node call = *respelled;
    call.target = target;
    try {
      return rule->infer(compiler::Call(call, rule->signature, graph));
    } catch (const compiler::Unsupported&) {  // NOLINT(bugprone-empty-catch): another overload may fit.
    }
  }
  return {.kind = Fake::Kind::kObject};
}

bool MayResize(const Node& node) {
  const std::string op = OpName(node);
  const auto is_out = [](const Keyword& keyword) { return keyword.name == "out"; };
  const auto starts = [&](const char* start) { return op.starts_with(start); };
  return std::ranges::any_of(node.kwargs, is_out) || op == "t_" ||
         ((Mutates(node) || op == "setattr") &&
          std::ranges::any_of(std::array{"resize", "set", "squeeze", "unsqueeze", "transpose", "swap", "as_strided"},
                              starts) &&
          op != "setitem");
}

std::optional<std::string> FaultInCall(const Graph& program, const Call& call) {
  compiler::Context context;
  compiler::TypedGraph graph(context);
  for (const Node& node : program.nodes) {
    if (MayResize(node)) break;
    Fake value = {.kind = Fake::Kind::kObject};
    try {
      if (node.kind != Node::Kind::kInput) value = Infer(node, graph);
    } catch (const compiler::ShapeError& error) {
      return absl::StrCat(OpName(node), ": ", error.what());
    }
    if (const auto given = call.values.find(node.name);
        node.kind == Node::Kind::kInput && given != call.values.end() && given->second.is_tensor()) {
      const Tensor& tensor = given->second.tensor;
      value = Fake::Of(compiler::FakeTensor{.dtype = compiler::DTypeNamed(tensor.dtype),
                                            .sizes = {tensor.sizes.begin(), tensor.sizes.end()}});
    }
    // Only sizes are judged, so each tensor is taken to be one that any view fits.
    if (const compiler::FakeTensor tensor = value.tensor; value.kind == Fake::Kind::kTensor) {
      value.tensor = graph.NewTensor(tensor.dtype, {}, tensor.sizes, ContiguousStrides(tensor.sizes));
    }
    graph.Add({.name = node.name}, {.value = std::move(value)});
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> FindShapeFault(const Case& candidate) {
  for (const Call& call : candidate.calls) {
    try {
      if (std::optional<std::string> fault = FaultInCall(candidate.graph, call)) return fault;
    } catch (const compiler::Unsupported&) {  // NOLINT(bugprone-empty-catch): its sizes overflow, so a trial must say.
    }
  }
  return std::nullopt;
}

}  // namespace matchstick
