// Editing a case's extracted Python by its syntax tree.
#ifndef MATCHSTICK_MINIFIER_REDUCTIONS_SOURCE_EDIT_H_
#define MATCHSTICK_MINIFIER_REDUCTIONS_SOURCE_EDIT_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "minifier/reductions/reduction.h"

namespace matchstick {

// One definition's tree.
class Source {
 public:
  Source(const Case& subject, size_t definition);

  size_t definition() const { return definition_; }
  size_t size() const { return nodes_.size(); }
  const SyntaxNode& operator[](size_t node) const { return nodes_[node]; }
  std::string Text(size_t node) const;
  std::string Text(size_t begin, size_t end) const { return text_.substr(begin, end - begin); }
  // In order. With a `field`, only those in it.
  std::vector<size_t> Children(size_t node, const std::string& field = "") const;
  // One past the node's last descendant.
  size_t After(size_t node) const;
  bool IsStatement(size_t node) const;
  size_t Column(size_t node) const;

 private:
  size_t definition_;
  const std::string& text_;
  const std::vector<SyntaxNode>& nodes_;
  std::vector<std::vector<size_t>> children_;
};

// The trees of the definitions that the script includes, the compiled function's first.
std::vector<Source> Sources(const Case& subject);

// Names a node by its text, so that it is found again after an edit elsewhere has moved it.
struct NodeKey {
  NodeKey(const Source& source, size_t node);
  std::optional<size_t> Find(const Source& source) const;

  std::string type;
  std::string text;
  int occurrence = 0;
};

struct Splice {
  size_t begin;
  size_t end;
  std::string text;
};

// Removes an item of a comma-separated list, with one of its commas.
Splice RemoveItem(const Source& source, size_t begin, size_t end);
// Of splices that overlap, the first in the text is applied.
void ApplySplices(std::string& text, std::vector<Splice> splices);

// An edit that finds the node again, and applies the splices that `plan` makes for it.
Edit EditNode(const Source& source, size_t node, std::function<std::vector<Splice>(const Source&, size_t)> plan);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_REDUCTIONS_SOURCE_EDIT_H_
