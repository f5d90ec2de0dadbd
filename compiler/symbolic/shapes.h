// The size symbols of one compilation. A question about them is answered by proof where there is one. Otherwise it is
// answered for the values at hand, the hints, and the answer becomes a guard.
#ifndef MATCHSTICK_COMPILER_SYMBOLIC_SHAPES_H_
#define MATCHSTICK_COMPILER_SYMBOLIC_SHAPES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/symbolic/expr.h"

namespace matchstick::compiler {

// What is checked, or worked out, before each call. They are in order: each mentions only symbols that are known by
// then.
struct Condition {
  enum class Kind { kZero, kNonZero, kNotNegative, kDefines };

  Kind kind = Kind::kZero;
  Expr expr;
  int symbol = 0;      // For kDefines: the symbol that gets the value of `expr`.
  std::string reason;  // The op and the line that asked.
};

std::string ToString(const Condition& condition);

class Shapes {
 public:
  // A symbol that an input binds.
  Expr NewSymbol(int64_t hint, int64_t least);
  // A symbol that depends on data. It is bound while the graph runs, so nothing can be guarded on it.
  Expr NewUnbacked(int64_t least = 0);

  // These throw Unsupported where the answer depends on data.
  bool Equal(const Expr& left, const Expr& right);
  bool AtMost(const Expr& left, const Expr& right);
  bool Less(const Expr& left, const Expr& right) { return AtMost(left + 1, right); }
  // Guards on the present value.
  int64_t Fix(const Expr& expr);
  // The form in which a tensor holds a size: 0, 1, or a polynomial that is at least 2. Anything harder gets a name.
  Expr AsSize(const Expr& expr);

  bool KnownEqual(const Expr& left, const Expr& right) const;
  bool IsBacked(const Expr& expr) const;
  // For choices that affect only speed. A symbol that depends on data counts as a middling size.
  int64_t Hint(const Expr& expr) const { return Evaluate(expr, hints_); }
  // Applies the equalities that have been guarded on.
  Expr Simplify(const Expr& expr) const;

  void set_reason(std::string reason) { reason_ = std::move(reason); }
  const std::vector<Condition>& conditions() const { return conditions_; }
  const std::vector<int64_t>& hints() const { return hints_; }

 private:
  bool Proves(const Expr& not_negative) const;
  Expr Expand(const Expr& expr) const;
  int64_t HintToGuardOn(const Expr& expr) const;
  void Guard(Condition::Kind kind, const Expr& expr);
  void Solve(const Expr& zero);

  std::vector<int64_t> hints_;
  std::vector<bool> backed_;
  std::map<int, Expr> definitions_;
  std::map<int, Expr> replacements_;
  std::vector<Condition> conditions_;
  std::string reason_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_SYMBOLIC_SHAPES_H_
