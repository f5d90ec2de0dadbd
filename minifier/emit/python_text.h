// The lexical side of generated Python: whatever came from the user's program stays text.
#ifndef MATCHSTICK_MINIFIER_EMIT_PYTHON_TEXT_H_
#define MATCHSTICK_MINIFIER_EMIT_PYTHON_TEXT_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace matchstick {

using Lines = std::vector<std::string>;

std::string Quote(const std::string& text);
std::string TupleText(const auto& items) {
  return absl::StrCat("(", absl::StrJoin(items, ", "), items.size() == 1 ? ",)" : ")");
}
bool IsKeyword(const std::string& name);

Lines Indented(const Lines& lines);
void Append(Lines& lines, const Lines& more);

// Adds every name in `code`, every prefix of a dotted name and every attribute: "a.b.c" gives a, a.b, a.b.c, .b
// and .c.
void CollectNames(const std::string& code, absl::flat_hash_set<std::string>& names);

// Hands out variable names that shadow no keyword, no builtin that scripts use, and no earlier name.
class Scope {
 public:
  Scope();
  // Keeps a name for something that the user's program defines.
  void Reserve(const std::string& name) { reserved_.insert(name); }
  bool IsReserved(const std::string& name) const { return reserved_.contains(name); }
  std::string Take(const std::string& wish);

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_set<std::string> reserved_;
  absl::flat_hash_map<std::string, int> last_suffix_;
};

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_EMIT_PYTHON_TEXT_H_
