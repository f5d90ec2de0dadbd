// Builds a typed graph a node at a time. An op is given to its rule, or decomposed, or left for LibTorch to run.
#ifndef MATCHSTICK_COMPILER_PASSES_BUILDER_H_
#define MATCHSTICK_COMPILER_PASSES_BUILDER_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/fake/typed_graph.h"

namespace matchstick::compiler {

// What the front door knows of a node that has no rule. The value's storages are filled in by the builder.
struct Description {
  Fake value;
  Effects effects;
};

struct Oracle {
  std::function<Description()> describe;
  // If the front door has inferred the value too: whether it agrees. Then LibTorch has the last word on errors as well.
  std::function<bool(const Fake&)> agrees;
};

class Builder {
 public:
  explicit Builder(Context& context) : graph_(context) {}

  Argument AddInput(const std::string& name, Fake value);
  // Adds a node of the traced program, whose arguments refer to this graph. A ShapeError names it and its line.
  Argument Add(const Node& node, const Oracle& oracle);
  // Adds a part of the node that was last named. Throws Unsupported where there is neither rule nor decomposition.
  Argument Emit(Node node);
  Argument EmitOpaque(Node node, const Description& description, std::string why);
  Argument Size(const Expr& size);
  Argument Sizes(const Exprs& sizes);
  Argument Item(const Argument& list, int64_t position) {
    return Emit({.target = "operator.getitem", .args = {list, Argument::Int(position)}});
  }
  void NameOrigin(std::string op, std::string origin, SourceLine source);

  TypedGraph& graph() { return graph_; }

 private:
  Argument Append(Node node, Facts facts);
  Argument EmitInPlace(const Node& node);
  std::string Explain(const Node& node, const std::string& fault) const;

  TypedGraph graph_;
  std::string op_;
  std::string origin_;
  SourceLine source_;
};

// Whether Emit may know the op.
bool HasRuleOrDecomposition(const std::string& target);
// All those, and the in-place form of each, whether or not ATen has one.
std::vector<std::string> LoweredOps();

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_BUILDER_H_
