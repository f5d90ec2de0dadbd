// Makes scalars constant, and symbolic dimensions static.

#include "absl/strings/numbers.h"
#include "minifier/reductions/cut.h"
#include "minifier/reductions/reduction.h"

namespace matchstick {
namespace {

bool MakeConstant(Case& subject, const std::string& name, const std::string& code) {
  if (FindNode(subject.graph, name) == nullptr) return false;
  int64_t number = 0;
  ReplaceNode(subject.graph, name, absl::SimpleAtoi(code, &number) ? Argument::Int(number) : Argument::Code(code));
  return true;
}

}  // namespace

Edits FixScalars(const Problem& problem) {
  const std::vector<Node>& nodes = problem.best.graph.nodes;
  Edits edits;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (node->yields == Node::Yields::kScalar) {
      edits.emplace_back([name = node->name](const Case& base) -> std::optional<Case> {
        const auto value = base.calls.back().values.find(name);
        if (value == base.calls.back().values.end() || value->second.is_tensor()) return std::nullopt;
        return Change([&](Case& subject) { return MakeConstant(subject, name, value->second.code); })(base);
      });
    } else if (node->kind == Node::Kind::kInput && problem.best.marks_dynamic) {
      for (size_t dim = 0; dim < node->symbols.size(); ++dim) {
        edits.push_back(Rewrite([name = node->name, dim](Case& subject) {
          Node* input = FindNode(subject.graph, name);
          if (input != nullptr && dim < input->symbols.size()) input->symbols[dim].clear();
        }));
      }
    }
  }
  return edits;
}

}  // namespace matchstick
