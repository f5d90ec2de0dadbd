// What the passes share: copying a graph node by node, and knowing which storages a change could be seen through.
#ifndef MATCHSTICK_COMPILER_PASSES_REWRITER_H_
#define MATCHSTICK_COMPILER_PASSES_REWRITER_H_

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/fake/rules.h"
#include "compiler/passes/builder.h"

namespace matchstick::compiler {

// Nodes are typed afresh as they are copied, so a pass need not work out what its change does to later ones.
class Rewriter {
 public:
  explicit Rewriter(const TypedGraph& old) : old_(old), builder_(old.context(), nullptr) {}

  // The old node, with arguments that refer to the new graph. What is emitted next is put down to it.
  Node Begin(size_t position);
  // Adds that node, perhaps edited. An opaque one keeps its old value unless it is given another.
  Argument Copy(size_t position, Node node, const Fake* value = nullptr);
  // Says what stands for the old node from here on.
  void End(size_t position, Argument replacement) { renamed_[old_.node(position).name] = std::move(replacement); }
  TypedGraph Finish();

  Builder& builder() { return builder_; }

 private:
  const TypedGraph& old_;
  Builder builder_;
  std::unordered_map<std::string, Argument> renamed_;
};

// None for inputs, sizes and opaque nodes.
std::optional<Family> FamilyOf(const TypedGraph& graph, size_t position);
// Storage groups.
std::set<int> GroupsOf(const Fake& value);
std::set<int> GroupsWrittenBy(const TypedGraph& graph, size_t position);
std::set<int> WrittenGroups(const TypedGraph& graph);
// Those that outlive the call: the results, and what set_ gives to another tensor.
std::set<int> EscapingGroups(const TypedGraph& graph);
bool Overlap(const std::set<int>& left, const std::set<int>& right);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_PASSES_REWRITER_H_
