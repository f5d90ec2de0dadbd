#include "compiler/symbolic/expr.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/errors.h"

namespace matchstick::compiler {
namespace {

using Factors = std::vector<Expr::Factor>;
using Terms = std::vector<Expr::Term>;

constexpr char kOverflow[] = "arithmetic on sizes or integer arguments overflows 64 bits";

int64_t Plus(int64_t left, int64_t right) {
  return __builtin_add_overflow(left, right, &left) ? throw Unsupported(kOverflow) : left;
}

int64_t Times(int64_t left, int64_t right) {
  return __builtin_mul_overflow(left, right, &left) ? throw Unsupported(kOverflow) : left;
}

int64_t Floored(int64_t dividend, int64_t divisor) {
  return dividend / divisor - static_cast<int64_t>(dividend % divisor != 0 && (dividend < 0) != (divisor < 0));
}

std::strong_ordering CompareAtoms(const Expr::Factor& left, const Expr::Factor& right) {
  return left == right ? std::strong_ordering::equal : *left <=> *right;
}

bool AtomBefore(const Expr::Factor& left, const Expr::Factor& right) { return std::is_lt(CompareAtoms(left, right)); }

// Higher degrees first. Multiplying keeps this order, which long division relies on.
std::strong_ordering CompareFactors(const Factors& left, const Factors& right) {
  if (left.size() != right.size()) return right.size() <=> left.size();
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(), CompareAtoms);
}

Expr Monomial(int64_t coefficient, Factors factors) {
  return factors.empty() ? Expr(coefficient) : Expr({{coefficient, std::move(factors)}}, 0);
}

Expr Compound(Atom::Kind kind, int id, const Expr& left, const Expr& right = 0) {
  return Expr(std::make_shared<const Atom>(Atom{kind, id, left, right}));
}

struct Division {
  Expr quotient;
  Expr remainder;
};

// Takes out of the dividend every term that the divisor's leading term divides.
Division LongDivision(const Expr& dividend, const Expr& divisor) {
  const Expr::Term lead = divisor.is_constant() ? Expr::Term{divisor.constant(), {}} : divisor.terms().front();
  Division division = {0, dividend};
  for (size_t next = 0; next < division.remainder.terms().size();) {
    const Expr::Term& term = division.remainder.terms()[next];
    if (term.coefficient % lead.coefficient != 0 || !std::ranges::includes(term.factors, lead.factors, AtomBefore)) {
      ++next;
      continue;
    }
    Factors rest;
    std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(rest), AtomBefore);
    const Expr part = Monomial(term.coefficient / lead.coefficient, std::move(rest));
    division = {division.quotient + part, division.remainder - part * divisor};
  }
  if (divisor.is_constant()) {
    const int64_t whole = Floored(division.remainder.constant(), divisor.constant());
    division = {division.quotient + whole, division.remainder - Times(whole, divisor.constant())};
  }
  return division;
}

bool Below(const Expr& value, const Expr& limit) { return NeverNegative(limit - 1 - value) && NeverNegative(value); }

// The common factors that are worth trying to cancel: those that the divisor shares with a stride of the dividend.
Exprs SharedFactors(const Expr& dividend, const Expr& divisor) {
  int64_t content = divisor.constant();
  for (const Expr::Term& term : divisor.terms()) content = std::gcd(content, term.coefficient);
  Exprs shared;
  for (const Expr::Term& term : dividend.terms()) {
    shared.emplace_back(std::gcd(content, term.coefficient));
    for (const Expr::Factor& factor : term.factors) {
      if (factor->kind == Atom::Kind::kSize) continue;
      if (const std::optional<Expr> stride = Coefficient(dividend, *factor)) shared.push_back(*stride);
    }
  }
  std::erase_if(shared, [&](const Expr& factor) {
    return factor == 1 || !NeverNegative(factor - 1) || !DivideExactly(divisor, factor);
  });
  return shared;
}

Expr Rebuild(const Expr::Factor& factor, const Substitution& replace) {
  if (factor->is_symbol()) return replace(*factor).value_or(Expr(factor));
  const Expr left = Substitute(factor->left, replace);
  const Expr right = Substitute(factor->right, replace);
  if (left == factor->left && right == factor->right) return Expr(factor);
  if (factor->kind == Atom::Kind::kQuotient) return FloorDiv(left, right);
  return factor->kind == Atom::Kind::kMin ? Min(left, right) : Max(left, right);
}

int64_t EvaluateAtom(const Atom& atom, std::span<const int64_t> sizes) {
  if (atom.kind == Atom::Kind::kSize) return sizes[atom.id];
  if (atom.is_symbol()) throw InternalError("a loop index has no value outside its kernel");
  const int64_t left = Evaluate(atom.left, sizes);
  const int64_t right = Evaluate(atom.right, sizes);
  if (atom.kind == Atom::Kind::kQuotient) return right == 0 ? 0 : Floored(left, right);
  return atom.kind == Atom::Kind::kMin ? std::min(left, right) : std::max(left, right);
}

std::string SpellAtom(const Atom& atom) {
  const auto operand = [](const Expr& expr) { return AsOperand(expr, ToString(expr)); };
  if (atom.is_symbol()) return absl::StrCat(std::string(1, "siv"[static_cast<int>(atom.kind)]), atom.id);
  if (atom.kind == Atom::Kind::kQuotient)
    return absl::StrCat("(", operand(atom.left), " // ", operand(atom.right), ")");
  return absl::StrCat(atom.kind == Atom::Kind::kMin ? "min(" : "max(", ToString(atom.left), ", ", ToString(atom.right),
                      ")");
}

}  // namespace

Expr::Expr(const Factor& factor) : terms_(std::make_shared<const Terms>(Terms{{1, {factor}}})) {}

Expr::Expr(Terms terms, int64_t constant) : constant_(constant) {
  const auto before = [](const Factors& left, const Factors& right) { return std::is_lt(CompareFactors(left, right)); };
  std::ranges::sort(terms, before, &Term::factors);
  Terms merged;
  for (Term& term : terms) {
    if (!merged.empty() && std::is_eq(CompareFactors(merged.back().factors, term.factors))) {
      merged.back().coefficient = Plus(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) terms_ = std::make_shared<const Terms>(std::move(merged));
}

Expr Expr::Size(int id, int64_t least) { return Compound(Atom::Kind::kSize, id, least); }
Expr Expr::Axis(int id, const Expr& extent) { return Compound(Atom::Kind::kAxis, id, extent); }
Expr Expr::Value(int id, const Expr& extent) { return Compound(Atom::Kind::kValue, id, extent); }

const Atom* Expr::atom() const {
  const bool single = constant_ == 0 && terms().size() == 1 && terms()[0].coefficient == 1;
  return single && terms()[0].factors.size() == 1 ? terms()[0].factors[0].get() : nullptr;
}

std::strong_ordering operator<=>(const Expr& left, const Expr& right) {
  if (left.constant_ != right.constant_ || left.terms_ == right.terms_) return left.constant_ <=> right.constant_;
  return std::lexicographical_compare_three_way(
      left.terms().begin(), left.terms().end(), right.terms().begin(), right.terms().end(),
      [](const Expr::Term& a, const Expr::Term& b) {
        return a.coefficient != b.coefficient ? a.coefficient <=> b.coefficient : CompareFactors(a.factors, b.factors);
      });
}

Expr operator+(const Expr& left, const Expr& right) {
  if (left.is_constant() && right.is_constant()) return Plus(left.constant(), right.constant());
  if (left == 0 || right == 0) return left == 0 ? right : left;
  Terms terms(left.terms().begin(), left.terms().end());
  terms.insert(terms.end(), right.terms().begin(), right.terms().end());
  return {std::move(terms), Plus(left.constant(), right.constant())};
}

Expr operator-(const Expr& operand) { return operand * -1; }
Expr operator-(const Expr& left, const Expr& right) { return left + -right; }

Expr operator*(const Expr& left, const Expr& right) {
  if (left.is_constant() && right.is_constant()) return Times(left.constant(), right.constant());
  if (left == 1 || right == 1) return left == 1 ? right : left;
  Terms terms;
  for (const Expr::Term& a : left.terms()) {
    if (right.constant() != 0) terms.push_back({Times(a.coefficient, right.constant()), a.factors});
    for (const Expr::Term& b : right.terms()) {
      Factors both;
      std::ranges::merge(a.factors, b.factors, std::back_inserter(both), AtomBefore);
      terms.push_back({Times(a.coefficient, b.coefficient), std::move(both)});
    }
  }
  for (const Expr::Term& b : right.terms()) {
    if (left.constant() != 0) terms.push_back({Times(b.coefficient, left.constant()), b.factors});
  }
  return {std::move(terms), Times(left.constant(), right.constant())};
}

Expr FloorDiv(const Expr& dividend, const Expr& divisor) {
  if (divisor == 0) throw Unsupported("a size is divided by zero");
  if (divisor == 1) return dividend;
  if (divisor.is_constant() && divisor.constant() < 0) return FloorDiv(-dividend, -divisor);
  const auto [whole, rest] = LongDivision(dividend, divisor);
  if (rest == 0 || Below(rest, divisor)) return whole;
  if (Below(rest + divisor, divisor)) return whole - 1;
  if (NeverNegative(divisor - 1)) {
    for (const Expr& factor : SharedFactors(rest, divisor)) {
      const auto [coarse, fine] = LongDivision(rest, factor);
      if (Below(fine, factor)) return whole + FloorDiv(coarse, LongDivision(divisor, factor).quotient);
    }
    const Expr variable = rest - rest.constant();
    if (const Atom* inner = variable.atom(); inner != nullptr && inner->kind == Atom::Kind::kQuotient) {
      return whole + FloorDiv(inner->left + inner->right * rest.constant(), inner->right * divisor);
    }
  }
  return whole + Compound(Atom::Kind::kQuotient, 0, rest, divisor);
}

Expr Mod(const Expr& dividend, const Expr& divisor) { return dividend - divisor * FloorDiv(dividend, divisor); }

Expr Min(const Expr& left, const Expr& right) {
  if (NeverNegative(right - left)) return left;
  if (NeverNegative(left - right)) return right;
  return Compound(Atom::Kind::kMin, 0, std::min(left, right), std::max(left, right));
}

Expr Max(const Expr& left, const Expr& right) {
  if (NeverNegative(right - left)) return right;
  if (NeverNegative(left - right)) return left;
  return Compound(Atom::Kind::kMax, 0, std::min(left, right), std::max(left, right));
}

Expr Product(std::span<const Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies<>());
}

std::optional<Expr> DivideExactly(const Expr& dividend, const Expr& divisor) {
  if (divisor == 0) return std::nullopt;
  const Division division = LongDivision(dividend, divisor);
  return division.remainder == 0 ? std::optional(division.quotient) : std::nullopt;
}

void VisitAtoms(const Expr& expr, const std::function<void(const Atom&)>& visit) {
  for (const Expr::Term& term : expr.terms()) {
    for (const Expr::Factor& factor : term.factors) {
      visit(*factor);
      if (factor->is_symbol()) continue;
      VisitAtoms(factor->left, visit);
      VisitAtoms(factor->right, visit);
    }
  }
}

bool AnyAtom(const Expr& expr, const std::function<bool(const Atom&)>& test) {
  bool found = false;
  VisitAtoms(expr, [&](const Atom& atom) { found = found || test(atom); });
  return found;
}

bool Mentions(const Expr& expr, Atom::Kind kind, int id) {
  return AnyAtom(expr, [&](const Atom& atom) { return atom.kind == kind && atom.id == id; });
}

Expr Substitute(const Expr& expr, const Substitution& replace) {
  Expr sum = expr.constant();
  for (const Expr::Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const Expr::Factor& factor : term.factors) product = product * Rebuild(factor, replace);
    sum = sum + product;
  }
  return sum;
}

std::optional<Expr> Coefficient(const Expr& expr, const Atom& atom) {
  const auto is_atom = [&](const Atom& inner) { return inner == atom; };
  Expr sum = 0;
  for (const Expr::Term& term : expr.terms()) {
    Factors others;
    for (const Expr::Factor& factor : term.factors) {
      if (*factor == atom) continue;
      if (!factor->is_symbol() && (AnyAtom(factor->left, is_atom) || AnyAtom(factor->right, is_atom)))
        return std::nullopt;
      others.push_back(factor);
    }
    if (others.size() + 1 < term.factors.size()) return std::nullopt;
    if (others.size() < term.factors.size()) sum = sum + Monomial(term.coefficient, std::move(others));
  }
  return sum;
}

int64_t Evaluate(const Expr& expr, std::span<const int64_t> sizes) {
  int64_t sum = expr.constant();
  for (const Expr::Term& term : expr.terms()) {
    int64_t product = term.coefficient;
    for (const Expr::Factor& factor : term.factors) product = Times(product, EvaluateAtom(*factor, sizes));
    sum = Plus(sum, product);
  }
  return sum;
}

std::string Format(const Expr& expr, const std::function<std::string(const Atom&)>& spell) {
  std::string text;
  const auto append = [&](int64_t coefficient, const Factors& factors) {
    std::vector<std::string> parts;
    std::string magnitude = absl::StrCat(coefficient);
    if (coefficient < 0) magnitude.erase(0, 1);
    if (magnitude != "1" || factors.empty()) parts.push_back(magnitude);
    for (const Expr::Factor& factor : factors) parts.push_back(spell(*factor));
    const char* sign = text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
    absl::StrAppend(&text, sign, absl::StrJoin(parts, " * "));
  };
  for (const Expr::Term& term : expr.terms()) append(term.coefficient, term.factors);
  if (expr.constant() != 0 || text.empty()) append(expr.constant(), {});
  return text;
}

std::string AsOperand(const Expr& expr, const std::string& text) {
  return expr.is_constant() || expr.atom() != nullptr ? text : absl::StrCat("(", text, ")");
}

std::string ToString(const Expr& expr) { return Format(expr, SpellAtom); }

std::string ToString(std::span<const Expr> exprs) {
  return absl::StrCat(
      "[", absl::StrJoin(exprs, ", ", [](std::string* out, const Expr& expr) { *out += ToString(expr); }), "]");
}

}  // namespace matchstick::compiler
