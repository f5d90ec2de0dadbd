// Proofs from the ranges that symbols carry.
#include <algorithm>

#include "compiler/errors.h"
#include "compiler/symbolic/expr.h"

namespace matchstick::compiler {
namespace {

// A proof may branch at each atom, so its steps are counted.
constexpr int kProofSteps = 200;

class Prover {
 public:
  bool Prove(const Expr& expr) {
    if (expr.is_constant()) return expr.constant() >= 0;
    if (--steps_ < 0) return false;
    const Expr::Factor* bounded = nullptr;
    for (const Expr::Term& term : expr.terms()) {
      for (const Expr::Factor& factor : term.factors) {
        if (factor->kind != Atom::Kind::kSize && (bounded == nullptr || Outer(expr, *factor, **bounded)))
          bounded = &factor;
      }
    }
    return bounded == nullptr ? ProveOfSizes(expr) : Eliminate(expr, *bounded);
  }

 private:
  // An atom must go before those inside it. Among indices, a later one's extent may mention an earlier one.
  static bool Outer(const Expr& expr, const Atom& atom, const Atom& other) {
    return !Coefficient(expr, other) || (atom > other && Coefficient(expr, atom));
  }

  // With each size counted from its least value, it is enough that no coefficient is negative.
  static bool ProveOfSizes(const Expr& expr) {
    const Expr shifted = Substitute(expr, [](const Atom& size) { return Expr::Size(size.id, 0) + size.left; });
    return shifted.constant() >= 0 &&
           std::ranges::all_of(shifted.terms(), [](const Expr::Term& term) { return term.coefficient >= 0; });
  }

  // Puts in place of the atom the bound that makes the expression least.
  bool Eliminate(const Expr& expr, const Expr::Factor& factor) {
    const std::optional<Expr> scale = Coefficient(expr, *factor);
    if (!scale) return false;
    const bool rising = Prove(*scale);
    if (!rising && !Prove(-*scale)) return false;
    const Expr rest = expr - *scale * Expr(factor);
    const auto holds_at = [&](const Expr& bound) { return Prove(rest + *scale * bound); };
    const Expr& left = factor->left;
    const Expr& right = factor->right;
    if (factor->is_symbol()) return holds_at(rising ? 0 : left - 1);
    if (factor->kind != Atom::Kind::kQuotient) {
      const bool either_bounds = rising == (factor->kind == Atom::Kind::kMax);
      return either_bounds ? holds_at(left) || holds_at(right) : holds_at(left) && holds_at(right);
    }
    if (!Prove(right - 1)) return false;
    if (rising && Prove(left) && holds_at(0)) return true;
    // The divisor times the quotient lies in (dividend - divisor, dividend].
    const Expr multiple = rising ? left - right + 1 : left;
    if (const std::optional<Expr> times = DivideExactly(*scale, right)) return Prove(rest + *times * multiple);
    return Prove(right * rest + *scale * multiple + right - 1);
  }

  int steps_ = kProofSteps;
};

}  // namespace

bool NeverNegative(const Expr& expr) {
  try {
    return Prover().Prove(expr);
  } catch (const Unsupported&) {
    return false;
  }
}

}  // namespace matchstick::compiler
