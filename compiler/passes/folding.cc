#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace matchstick::compiler {
namespace {

// The operand whose values a node yields unchanged. Adding zero is not among these: it changes -0.0.
const Argument* UnchangedOperand(const Node& node, Family family) {
  if (node.args.empty()) return nullptr;
  if (family == Family::kCopy) return node.args.data();
  const std::string op = ShortName(node.target);
  const bool scales = op.starts_with("mul.") || op == "div.Tensor" || op == "div.Scalar" || op == "pow.Tensor_Scalar";
  const bool by_one =
      scales && node.args.size() == 2 && (node.args[1] == Argument::Int(1) || node.args[1] == Spell(1.0));
  return family == Family::kPointwise && by_one ? node.args.data() : nullptr;
}

}  // namespace

TypedGraph FoldConstants(const TypedGraph& graph) {
  const std::set<int> written = WrittenGroups(graph);
  const std::set<int> returned = EscapingGroups(graph);
  std::set<int> handed_over;  // To ops that may mind where in its storage a tensor begins.
  for (size_t position = 0; position < graph.size(); ++position) {
    if (graph.facts(position).effects.aliases >= 0 ||
        (graph.facts(position).opaque && !graph.node(position).target.starts_with(kAten))) {
      handed_over.merge(GroupsOf(graph.ValueOf(Argument::Tuple(graph.node(position).args))));
    }
  }
  std::set<int> taken;  // Storages of the new graph that a result has, or that were there before it ran.
  return Rewrite(graph, [&](Builder& builder, size_t position, const Node& node) -> Argument {
    const TypedGraph& folded = builder.graph();
    const Facts& facts = graph.facts(position);
    const std::optional<Family> family = FamilyOf(graph, position);
    const bool is_returned = Overlap(GroupsOf(facts.value), returned);
    std::optional<Argument> result;
    if (family && facts.value.kind == Fake::Kind::kInt) {
      const Expr number = graph.shapes().Simplify(facts.value.number);
      if (number.is_constant() && graph.IsOn("folding:size", facts.origin)) result = Argument::Int(number.constant());
    } else if (const Argument* operand = family ? UnchangedOperand(node, *family) : nullptr) {
      const Fake source = folded.ValueOf(*operand);
      const FakeTensor& from = source.tensor;
      const FakeTensor& to = facts.value.tensor;
      const bool alike =
          source.kind == Fake::Kind::kTensor && from.dtype == to.dtype && HasStrides(from, to.strides, graph.shapes());
      const auto unnoticed = [&] {
        if (graph.context().reads_storage || written.contains(to.storage->group)) return false;
        if (Overlap(GroupsOf(graph.ValueOf(graph.node(position).args[0])), written)) return false;
        if (handed_over.contains(to.storage->group) && (from.offset != 0 || from.storage->foreign)) return false;
        return !is_returned || (!taken.contains(from.storage->group) && !from.storage->foreign &&
                                from.storage->size == to.storage->size);
      };
      if (alike && unnoticed() && graph.IsOn("folding:identity", facts.origin)) result = *operand;
    }
    if (!result) result = CopyNode(builder, node, facts);
    if (is_returned) taken.merge(GroupsOf(folded.ValueOf(*result)));
    return *result;
  });
}

}  // namespace matchstick::compiler
