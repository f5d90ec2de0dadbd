// Replaces tensor subclasses by plain tensors, so that a repro keeps one only if the bug needs it.
#include <algorithm>
#include <array>

#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

// Between plain tensors these do nothing.
void DropConversions(Case& subject) {
  constexpr std::array kConversions = {"from_local", "to_local", "redistribute", "full_tensor"};
  for (const Node& node : std::vector(subject.graph.nodes)) {
    const Node* now = FindNode(subject.graph, node.name);
    if (now == nullptr || now->args.empty() || now->args[0].kind != Argument::Kind::kNode) continue;
    if (std::ranges::count(kConversions, OpName(node)) == 0) continue;
    const Argument operand = now->args[0];
    ReplaceNode(subject.graph, node.name, operand);
    if (subject.differentiated.erase(node.name) > 0) subject.differentiated.insert(operand.text);
  }
}

// An empty name stands for every input. With `inner`, a subclass gives way to its first part, such as a rank's shard.
Edit Unwrapping(const std::string& name, bool inner) {
  return Change([=](Case& subject) {
    for (Call& call : subject.calls) {
      for (auto& [input, value] : call.values) {
        if (!value.is_subclass() || (!name.empty() && input != name)) continue;
        Tensor plain = inner && value.parts[0].dtype == value.tensor.dtype ? value.parts[0] : value.tensor;
        plain.requires_grad = value.tensor.requires_grad;
        plain.leaf = value.tensor.leaf;
        plain.parameter = value.tensor.parameter;
        value = {.tensor = plain};
      }
    }
    if (name.empty()) DropConversions(subject);
    return CountOps(subject.graph) > 0;
  });
}

}  // namespace

Edits PlainTensors(const Problem& problem) {
  if (!HasSubclasses(problem.best)) return {};
  return {Unwrapping("", /*inner=*/true), Unwrapping("", /*inner=*/false)};
}

Edits SimplifySubclasses(const Problem& problem) {
  Edits edits = PlainTensors(problem);
  for (const Node* input : Inputs(problem.best.graph)) {
    if (!problem.best.calls.back().values.at(input->name).is_subclass()) continue;
    edits.push_back(Unwrapping(input->name, /*inner=*/false));
    for (bool Tensor::*flag : {&Tensor::parameter, &Tensor::requires_grad}) {
      edits.push_back(Rewrite([name = input->name, flag](Case& subject) {
        for (Call& call : subject.calls) {
          if (call.values.contains(name)) call.values.at(name).tensor.*flag = false;
        }
      }));
    }
  }
  return edits;
}

}  // namespace matchstick
