// Integer expressions in a canonical form, for sizes, strides and loop indices alike: polynomials whose factors are
// symbols, quotients, minima and maxima. `a % b` is held as `a - b * (a // b)`, so that taking an index apart and
// putting it together again cancels. Each symbol carries its own range, so simplifying needs no context.
#ifndef MATCHSTICK_COMPILER_SYMBOLIC_EXPR_H_
#define MATCHSTICK_COMPILER_SYMBOLIC_EXPR_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace matchstick::compiler {

struct Atom;

class Expr {
 public:
  using Factor = std::shared_ptr<const Atom>;
  struct Term {
    int64_t coefficient = 0;
    std::vector<Factor> factors;  // Sorted, and never empty.
  };

  Expr(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Expr(const Factor& factor);
  // Sorts and merges the terms.
  Expr(std::vector<Term> terms, int64_t constant);

  static Expr Size(int id, int64_t least);
  // A loop's variable, and a checked index that a kernel computes. Both lie in [0, extent).
  static Expr Axis(int id, const Expr& extent);
  static Expr Value(int id, const Expr& extent);

  std::span<const Term> terms() const { return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>(); }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_ == nullptr; }
  // The atom that the whole expression is, if it is one.
  const Atom* atom() const;

  // A total order on forms, not on values.
  friend std::strong_ordering operator<=>(const Expr& left, const Expr& right);
  friend bool operator==(const Expr& left, const Expr& right) { return std::is_eq(left <=> right); }

 private:
  std::shared_ptr<const std::vector<Term>> terms_;
  int64_t constant_ = 0;
};

struct Atom {
  enum class Kind { kSize, kAxis, kValue, kQuotient, kMin, kMax };

  bool is_symbol() const { return kind <= Kind::kValue; }
  std::strong_ordering operator<=>(const Atom&) const = default;  // NOLINT(modernize-use-nullptr)

  Kind kind = Kind::kSize;
  int id = 0;
  Expr left;   // A size's least value, an index's extent, or the first operand.
  Expr right;  // The second operand.
};

using Exprs = std::vector<Expr>;

// All throw Unsupported on overflow.
Expr operator+(const Expr& left, const Expr& right);
Expr operator-(const Expr& left, const Expr& right);
Expr operator-(const Expr& operand);
Expr operator*(const Expr& left, const Expr& right);
// These two round as Python does.
Expr FloorDiv(const Expr& dividend, const Expr& divisor);
Expr Mod(const Expr& dividend, const Expr& divisor);
Expr Min(const Expr& left, const Expr& right);
Expr Max(const Expr& left, const Expr& right);
Expr Product(std::span<const Expr> factors);
// The quotient, if the division is exact whatever the symbols are.
std::optional<Expr> DivideExactly(const Expr& dividend, const Expr& divisor);

// True only if the expression is at least zero for all values of its symbols. False may mean that no proof was found.
bool NeverNegative(const Expr& expr);

// Visits every atom, nested ones included, but not those in an index's extent.
void VisitAtoms(const Expr& expr, const std::function<void(const Atom&)>& visit);
bool AnyAtom(const Expr& expr, const std::function<bool(const Atom&)>& test);
bool Mentions(const Expr& expr, Atom::Kind kind, int id);
// Replaces the symbols for which `replace` has an answer, and simplifies.
using Substitution = std::function<std::optional<Expr>(const Atom&)>;
Expr Substitute(const Expr& expr, const Substitution& replace);
// The `c` of `c * atom + rest`, unless the atom also stands in a power or inside another atom.
std::optional<Expr> Coefficient(const Expr& expr, const Atom& atom);

// `sizes` holds each size symbol's value, by id. A division by zero gives 0, and an overflow throws.
int64_t Evaluate(const Expr& expr, std::span<const int64_t> sizes);

// `spell` gives the text of an atom, which must bind as tightly as a name.
std::string Format(const Expr& expr, const std::function<std::string(const Atom&)>& spell);
// The expression's text, in parentheses unless it is a number or an atom.
std::string AsOperand(const Expr& expr, const std::string& text);
std::string ToString(const Expr& expr);
std::string ToString(std::span<const Expr> exprs);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_SYMBOLIC_EXPR_H_
