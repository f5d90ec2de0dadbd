#include "compiler/symbolic/shapes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/errors.h"

namespace matchstick::compiler {
namespace {

constexpr int64_t kMiddlingSize = 1024;

Expr Replace(const Expr& expr, const std::map<int, Expr>& table) {
  if (expr.is_constant() || table.empty()) return expr;
  return Substitute(expr, [&](const Atom& atom) -> std::optional<Expr> {
    const auto found = atom.kind == Atom::Kind::kSize ? table.find(atom.id) : table.end();
    return found == table.end() ? std::nullopt : std::optional(Replace(found->second, table));
  });
}

bool IsPolynomial(const Expr& expr) { return !AnyAtom(expr, std::not_fn(&Atom::is_symbol)); }

}  // namespace

std::string ToString(const Condition& condition) {
  if (condition.kind == Condition::Kind::kDefines)
    return absl::StrCat("s", condition.symbol, " = ", ToString(condition.expr));
  std::vector<Expr::Term> added(condition.expr.terms().begin(), condition.expr.terms().end());
  std::erase_if(added, [](const Expr::Term& term) { return term.coefficient < 0; });
  const Expr left(added, std::max<int64_t>(condition.expr.constant(), 0));
  constexpr const char* kRelations[] = {" == ", " != ", " >= "};
  return absl::StrCat(ToString(left), kRelations[static_cast<int>(condition.kind)], ToString(left - condition.expr));
}

Expr Shapes::NewSymbol(int64_t hint, int64_t least) {
  hints_.push_back(hint);
  backed_.push_back(true);
  return Expr::Size(static_cast<int>(hints_.size()) - 1, least);
}

Expr Shapes::NewUnbacked(int64_t least) {
  Expr symbol = NewSymbol(kMiddlingSize, least);
  backed_.back() = false;
  return symbol;
}

bool Shapes::IsBacked(const Expr& expr) const {
  return !AnyAtom(expr, [&](const Atom& atom) { return atom.kind == Atom::Kind::kSize && !backed_[atom.id]; });
}

Expr Shapes::Simplify(const Expr& expr) const { return Replace(expr, replacements_); }
Expr Shapes::Expand(const Expr& expr) const { return Replace(expr, definitions_); }

bool Shapes::Proves(const Expr& not_negative) const {
  if (NeverNegative(not_negative) || NeverNegative(Expand(not_negative))) return true;
  return std::ranges::any_of(conditions_, [&](const Condition& known) {
    const Expr slack = not_negative - known.expr;
    return known.kind == Condition::Kind::kNotNegative && slack.is_constant() && slack.constant() >= 0;
  });
}

bool Shapes::KnownEqual(const Expr& left, const Expr& right) const {
  if (left == right || (left.is_constant() && right.is_constant())) return left == right;
  const Expr difference = Simplify(left - right);
  return difference == 0 || Simplify(Expand(difference)) == 0;
}

int64_t Shapes::HintToGuardOn(const Expr& expr) const {
  if (!IsBacked(expr)) throw Unsupported(absl::StrCat("the value of ", ToString(expr), " depends on data"));
  return Hint(expr);
}

void Shapes::Guard(Condition::Kind kind, const Expr& expr) {
  const auto same = [&](const Condition& known) { return known.kind == kind && known.expr == expr; };
  if (std::ranges::none_of(conditions_, same)) conditions_.push_back({.kind = kind, .expr = expr, .reason = reason_});
}

// Replaces a symbol by what the equation makes it, if that is still a plain size. An input's symbol goes before a named
// one, so that `s0 == 8 * s1`, where s1 names `s0 // 8`, makes s0 a known multiple.
void Shapes::Solve(const Expr& zero) {
  std::optional<std::pair<int, Expr>> best;
  const auto rank = [&](int id) { return std::pair(!definitions_.contains(id), id); };
  VisitAtoms(zero, [&](const Atom& atom) {
    const std::optional<Expr> scale = atom.is_symbol() ? Coefficient(zero, atom) : std::nullopt;
    if (!scale || !scale->is_constant() || *scale == 0) return;
    const std::optional<Expr> value = DivideExactly(*scale * Expr(std::make_shared<Atom>(atom)) - zero, *scale);
    if (!value || !IsPolynomial(*value) || !NeverNegative(*value - atom.left)) return;
    if (!best || rank(atom.id) > rank(best->first)) best = {atom.id, *value};
  });
  if (best) replacements_.insert(*best);
}

bool Shapes::Equal(const Expr& left, const Expr& right) {
  if (KnownEqual(left, right)) return true;
  const Expr difference = Simplify(left - right);
  if (difference.is_constant() || Proves(difference - 1) || Proves(-difference - 1)) return false;
  const bool equal = HintToGuardOn(difference) == 0;
  Guard(equal ? Condition::Kind::kZero : Condition::Kind::kNonZero, difference);
  if (equal) Solve(difference);
  return equal;
}

bool Shapes::AtMost(const Expr& left, const Expr& right) {
  if (left.is_constant() && right.is_constant()) return left.constant() <= right.constant();
  const Expr slack = Simplify(right - left);
  if (Proves(slack)) return true;
  if (Proves(-slack - 1)) return false;
  const bool holds = HintToGuardOn(slack) >= 0;
  Guard(Condition::Kind::kNotNegative, holds ? slack : -slack - 1);
  return holds;
}

int64_t Shapes::Fix(const Expr& expr) {
  const int64_t value = HintToGuardOn(expr);
  Equal(expr, value);
  return value;
}

Expr Shapes::AsSize(const Expr& expr) {
  Expr size = Simplify(expr);
  if (size.is_constant()) return size;
  if (!IsBacked(size)) {
    if (!IsPolynomial(size) || !NeverNegative(size)) throw Unsupported("a size depends on data");
    return size;
  }
  if (!AtMost(2, size)) return Fix(size);
  if (IsPolynomial(size) && NeverNegative(size - 1)) return size;
  for (const auto& [symbol, definition] : definitions_) {
    if (hints_[symbol] == Hint(size) && KnownEqual(definition, size)) return Simplify(Expr::Size(symbol, 2));
  }
  Expr name = NewSymbol(Hint(size), 2);
  definitions_[name.atom()->id] = size;
  conditions_.push_back({Condition::Kind::kDefines, size, name.atom()->id, reason_});
  return name;
}

}  // namespace matchstick::compiler
