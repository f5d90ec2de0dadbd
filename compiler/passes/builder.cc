#include "compiler/passes/builder.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/passes/decomposition.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// add.Tensor for add_.Tensor, and "" for an op that is not in place.
std::string FunctionalTwin(std::string target) {
  const size_t dot = target.rfind('.');
  if (!target.starts_with(kAten) || target[dot - 1] != '_' || target[dot - 2] == '_') return "";
  return target.erase(dot - 1, 1);
}

}  // namespace

bool HasRuleOrDecomposition(const std::string& target) { return FindRule(target) || FindDecomposition(target); }

std::vector<std::string> LoweredOps() {
  std::vector<std::string> ops;
  const auto add = [&](std::string target, bool computes) {
    ops.push_back(target);
    if (computes) ops.push_back(target.insert(target.rfind('.'), "_"));
  };
  for (const auto& [target, rule] : Rules()) add(target, rule.family != Family::kFree);
  for (const auto& [target, decomposition] : Decompositions()) add(target, true);
  return ops;
}

void Builder::NameOrigin(std::string op, std::string origin, SourceLine source) {
  op_ = std::move(op);
  origin_ = std::move(origin);
  source_ = std::move(source);
  graph_.shapes().set_reason(OpAt(op_, source_));
}

Argument Builder::Append(Node node, Facts facts) {
  if (node.name.empty()) node.name = absl::StrCat(OpName(node), "__", graph_.context().names++);
  node.source = source_;
  facts.op = op_;
  facts.origin = origin_;
  Argument reference = Argument::Reference(node.name);
  graph_.Add(std::move(node), std::move(facts));
  return reference;
}

Argument Builder::AddInput(const std::string& name, Fake value) {
  graph_.Add({.name = name, .kind = Node::Kind::kInput}, {.value = std::move(value)});
  return Argument::Reference(name);
}

Argument Builder::Size(const Expr& size) {
  const Expr simple = graph_.shapes().Simplify(size);
  if (simple.is_constant()) return Argument::Int(simple.constant());
  return Append({.target = std::string(kSizeTarget)}, {.value = Fake::Of(simple)});
}

Argument Builder::Sizes(const Exprs& sizes) {
  Argument list = {.kind = Argument::Kind::kList};
  for (const Expr& size : sizes) list.items.push_back(Size(size));
  return list;
}

Argument Builder::Emit(Node node) {
  if (node.target == "operator.getitem" && !node.args[0].items.empty() && node.args[1].kind == Argument::Kind::kInt) {
    return node.args[0].items[WrapDim(node.args[1].number, std::ssize(node.args[0].items))];
  }
  if (const Rule* rule = FindRule(node.target)) {
    Fake value = rule->infer(Call(node, rule->signature, graph_));
    return Append(std::move(node), {.value = std::move(value)});
  }
  if (const Decomposition* decomposition = FindDecomposition(node.target)) {
    return decomposition->apply(Parts(node, decomposition->signature, *this));
  }
  return EmitInPlace(node);
}

Argument Builder::EmitInPlace(const Node& node) {
  Node twin = node;
  twin.name.clear();
  twin.target = FunctionalTwin(node.target);
  const Rule* rule = FindRule(twin.target);
  Require(rule ? rule->family != Family::kFree : FindDecomposition(twin.target) != nullptr, "it has no lowering");
  const Argument result = Emit(twin);
  const FakeTensor self = graph_.ValueOf(node.args[0]).tensor;
  const FakeTensor value = graph_.ValueOf(result).tensor;
  Require(CanCast(value.dtype, self.dtype) && SameSizes(value.sizes, self.sizes, graph_.shapes()),
          "its result does not fit it");
  return Emit({.target = absl::StrCat(std::string(kAten), "copy_.default"), .args = {node.args[0], result}});
}

Argument Builder::EmitOpaque(Node node, const Description& description, std::string why) {
  const int aliased = description.effects.aliases;
  const std::set<int> groups = aliased >= 0 ? GroupsOf(graph_.ValueOf(node.args[aliased])) : std::set<int>();
  const int group = groups.empty() ? -1 : *groups.begin();
  return Append(std::move(node), {.value = graph_.WithNewStorages(description.value, group),
                                  .opaque = true,
                                  .why = std::move(why),
                                  .effects = description.effects});
}

std::string Builder::Explain(const Node& node, const std::string& fault) const {
  std::vector<std::string> operands;
  for (const std::string& name : Operands(node)) {
    Fake value = graph_.ValueOf(Argument::Reference(name));
    for (Expr& size : value.tensor.sizes) size = graph_.shapes().IsBacked(size) ? graph_.shapes().Hint(size) : size;
    if (value.kind == Fake::Kind::kTensor) operands.push_back(Name(value.tensor.dtype) + ToString(value.tensor.sizes));
  }
  return absl::StrCat(OpAt(absl::StrCat(op_, " of ", absl::StrJoin(operands, " and ")), source_), ": ", fault);
}

Argument Builder::Add(const Node& node, const Oracle& oracle) {
  NameOrigin(ShortName(node.target), node.name, node.source);
  const size_t before = graph_.size();
  std::string why;
  try {
    Argument result = Emit(node);
    Require(!oracle.agrees || oracle.agrees(graph_.ValueOf(result)), "its rule and PyTorch's disagree");
    const Rule* rule = FindRule(node.target);
    if (rule != nullptr && (rule->family == Family::kFree || rule->family == Family::kLibrary)) return result;
    bool computes = false;
    for (size_t position = before; position < graph_.size(); ++position)
      computes |= FamilyOf(graph_, position).value_or(Family::kFree) != Family::kFree;
    Require(!computes || graph_.IsOn((rule ? "lowering:" : "decomposition:") + op_, node.name), "its gate is off");
    return result;
  } catch (const Unsupported& refusal) {
    why = refusal.what();
  } catch (const ShapeError& error) {
    if (!oracle.agrees) throw ShapeError(Explain(node, error.what()));
    why = error.what();
  }
  graph_.Truncate(before);
  return EmitOpaque(node, oracle.describe(), why);
}

}  // namespace matchstick::compiler
