#include "compiler/loops/phases.h"

#include <algorithm>

namespace matchstick::compiler {
namespace {

// In cheap instructions. Keeping a value costs a store and a load.
constexpr int kWorthKeeping = 6;

}  // namespace

Phases::Phases(const Kernel& kernel)
    : per_element(kernel.code.size()), ready(kernel.code.size()), worth_keeping(kernel.code.size()) {
  std::vector<int> costs(kernel.code.size());
  const Expr innermost = kernel.axes.empty() ? Expr() : kernel.Variable(kernel.axes.size() - 1);
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    const Instruction& instruction = kernel.code[i];
    const auto in_row = [&](const Atom& atom) {
      return atom.kind == Atom::Kind::kAxis && kernel.axes[atom.id].reduced;
    };
    bool varies = instruction.op == Op::kRunning || AnyAtom(instruction.index, in_row);
    const Expr stride = kernel.axes.empty() ? 0 : Coefficient(instruction.index, *innermost.atom()).value_or(-1);
    int cost =
        instruction.is_costly() || (instruction.op == Op::kLoad && stride != 0 && stride != 1) ? kWorthKeeping : 1;
    for (const int input : Inputs(instruction)) {
      varies |= per_element[input];
      ready[i] = std::max(ready[i], ready[input]);
      cost += costs[input];
    }
    ready[i] += static_cast<int>(instruction.reduces());
    per_element[i] = varies && !instruction.reduces();
    costs[i] = per_element[i] ? std::min(cost, kWorthKeeping) : 0;
    worth_keeping[i] = costs[i] == kWorthKeeping;
  }
  Plan(kernel);
}

void Phases::Plan(const Kernel& kernel) {
  const auto size = static_cast<int>(kernel.code.size());
  const auto own_walk = [&](int i) {
    return kernel.code[i].reduces() ? ready[i] - 1 : (kernel.code[i].stores() && per_element[i] ? ready[i] : -1);
  };
  walks.clear();
  kept.assign(size, false);
  first_walk.assign(size, -1);
  for (int i = 0; i < size; ++i) walks.resize(std::max(count(), own_walk(i) + 1));
  for (int walk = 0; walk < count(); ++walk) {
    std::vector<bool> needed(size);
    for (int i = size - 1; i >= 0; --i) {
      if (own_walk(i) != walk && !needed[i]) continue;
      walks[walk].push_back(i);
      if (first_walk[i] >= 0 && worth_keeping[i]) {
        kept[i] = true;
        continue;
      }
      if (first_walk[i] < 0) first_walk[i] = walk;
      for (const int input : Inputs(kernel.code[i])) needed[input] = per_element[input];
    }
    std::ranges::reverse(walks[walk]);
  }
}

}  // namespace matchstick::compiler
