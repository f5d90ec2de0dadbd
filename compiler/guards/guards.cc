#include "compiler/guards/guards.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace matchstick::compiler {
namespace {

const int64_t& FieldOf(const Binding& binding, const Observed& input) {
  switch (binding.field) {
    case Binding::Field::kSize:
      return input.sizes[binding.dim];
    case Binding::Field::kStride:
      return input.strides[binding.dim];
    case Binding::Field::kOffset:
      return input.offset;
    case Binding::Field::kStorageSize:
      return input.storage_size;
    default:
      return input.value;
  }
}

std::string PlaceOf(const Binding& binding, const Guards& guards) {
  constexpr const char* kFields[] = {".size", ".stride", ".storage_offset()", ".storage().size()", ""};
  return absl::StrCat(guards.inputs[binding.input].name, kFields[static_cast<int>(binding.field)],
                      binding.field <= Binding::Field::kStride ? absl::StrCat("(", binding.dim, ")") : "");
}

std::string ConstantOf(DType dtype, int64_t bits) {
  if (dtype == DType::kFloat64) return absl::StrCat(std::bit_cast<double>(bits));
  return dtype == DType::kBool ? (bits != 0 ? "true" : "false") : "None";
}

std::string KindOf(Observed::Kind kind, const FakeTensor& tensor, size_t rank, int64_t bits) {
  if (kind == Observed::Kind::kConstant) return ConstantOf(tensor.dtype, bits);
  if (kind != Observed::Kind::kTensor) return kind == Observed::Kind::kInt ? "an integer" : "an object";
  return absl::StrCat(tensor.opaque ? "an opaque " : "a ", Name(tensor.dtype), " tensor of rank ", rank, " on ",
                      Name(tensor.device));
}

// " where s0 = x.size(1) = 12", for the symbols that an expression mentions.
std::string Where(const Expr& expr, const Guards& guards, const std::vector<int64_t>& symbols) {
  std::set<int> mentioned;
  VisitAtoms(expr, [&](const Atom& atom) {
    if (atom.is_symbol()) mentioned.insert(atom.id);
  });
  std::vector<std::string> parts;
  for (const int symbol : mentioned) {
    const auto binding = std::ranges::find(guards.bindings, symbol, &Binding::symbol);
    parts.push_back(absl::StrCat("s", symbol, binding == guards.bindings.end() ? "" : " = " + PlaceOf(*binding, guards),
                                 " = ", symbols[symbol]));
  }
  return parts.empty() ? "" : absl::StrCat(", where ", absl::StrJoin(parts, " and "));
}

}  // namespace

std::vector<int> AliasGroups(const std::vector<Observed>& inputs) {
  std::vector<int> groups(inputs.size());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<int> order = groups;
  std::erase_if(order, [&](int input) { return inputs[input].storage == nullptr; });
  std::ranges::sort(order, {}, [&](int input) { return std::pair(inputs[input].begin, inputs[input].storage); });
  for (auto first = order.begin(); first != order.end();) {
    uintptr_t end = inputs[*first].end;
    auto last = first + 1;
    for (; last != order.end() && (inputs[*last].begin < end || inputs[*last].storage == inputs[*(last - 1)].storage);
         ++last)
      end = std::max(end, inputs[*last].end);
    for (const int leader = *std::min_element(first, last); first != last; ++first) groups[*first] = leader;
  }
  return groups;
}

bool Guards::Check(const Arguments& arguments, std::vector<int64_t>& symbols, std::string* why) const {
  const auto fail = [&](const auto& explain) {
    if (why != nullptr) *why = explain();
    return false;
  };
  const std::vector<Observed>& given = arguments.inputs;
  if (given.size() != inputs.size())
    return fail([&] { return absl::StrCat("there are ", given.size(), " arguments, not ", inputs.size()); });
  for (size_t i = 0; i < modes.size(); ++i) {
    if (arguments.modes[i].value != modes[i].value)
      return fail(
          [&] { return absl::StrCat(modes[i].name, " is ", arguments.modes[i].value, ", not ", modes[i].value); });
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Observed& is = given[i];
    const FakeTensor& was = inputs[i].value.tensor;
    const int64_t bits = inputs[i].value.number.constant();
    if (is.kind == inputs[i].kind && is.dtype == was.dtype && is.device == was.device && is.opaque == was.opaque &&
        is.sizes.size() == was.sizes.size() && (is.kind != Observed::Kind::kConstant || is.value == bits)) {
      continue;
    }
    return fail([&] {
      return absl::StrCat(
          inputs[i].name, " is ",
          KindOf(is.kind, {.dtype = is.dtype, .device = is.device, .opaque = is.opaque}, is.sizes.size(), is.value),
          ", not ", KindOf(inputs[i].kind, was, was.sizes.size(), bits));
    });
  }

  symbols.assign(symbol_count, 0);
  for (const Binding& binding : bindings) {
    const int64_t value = symbols[binding.symbol] = FieldOf(binding, given[binding.input]);
    if (value < binding.least)
      return fail(
          [&] { return absl::StrCat(PlaceOf(binding, *this), " is ", value, ", not at least ", binding.least); });
  }
  for (const Condition& condition : conditions) {
    const int64_t value = Evaluate(condition.expr, symbols);
    if (condition.kind == Condition::Kind::kDefines) {
      symbols[condition.symbol] = value;
    } else if (condition.kind == Condition::Kind::kNotNegative
                   ? value < 0
                   : (value == 0) != (condition.kind == Condition::Kind::kZero)) {
      return fail([&] {
        return absl::StrCat(ToString(condition), " does not hold", Where(condition.expr, *this, symbols),
                            ". It was assumed by ", condition.reason);
      });
    }
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const auto matches = [&](const Expr& expr, Binding::Field field, int dim) {
      const Binding place = {.input = i, .field = field, .dim = dim};
      if (FieldOf(place, given[i]) == (expr.is_constant() ? expr.constant() : Evaluate(expr, symbols))) return true;
      return fail([&] {
        return absl::StrCat(PlaceOf(place, *this), " is ", FieldOf(place, given[i]), ", not ", ToString(expr),
                            Where(expr, *this, symbols));
      });
    };
    const FakeTensor& tensor = inputs[i].value.tensor;
    if (inputs[i].kind == Observed::Kind::kInt && !matches(inputs[i].value.number, Binding::Field::kValue, 0))
      return false;
    for (int dim = 0; dim < tensor.rank(); ++dim) {
      if (!matches(tensor.sizes[dim], Binding::Field::kSize, dim)) return false;
    }
    const bool has_strides = !tensor.opaque && std::ranges::count(given[i].sizes, 0) == 0;
    for (int dim = 0; has_strides && dim < tensor.rank(); ++dim) {
      if (given[i].sizes[dim] > 1 && !matches(tensor.strides[dim], Binding::Field::kStride, dim)) return false;
    }
  }

  if (alias_groups.empty()) return true;
  const std::vector<int> groups = AliasGroups(given);
  const auto [is, was] = std::ranges::mismatch(groups, alias_groups);
  if (is == groups.end()) return true;
  return fail([&, is = is, was = was] {
    const int input = static_cast<int>(is - groups.begin());
    return absl::StrCat(inputs[input].name, *is != input ? " now shares" : " no longer shares", " memory with ",
                        inputs[*is != input ? *is : *was].name);
  });
}

std::string ToString(const Guards& guards) {
  std::string text;
  for (const Mode& mode : guards.modes) absl::StrAppend(&text, mode.name, " is ", mode.value, "\n");
  for (const Binding& binding : guards.bindings) {
    if (binding.field == Binding::Field::kOffset || binding.field == Binding::Field::kStorageSize) continue;
    absl::StrAppend(&text, "s", binding.symbol, " = ", PlaceOf(binding, guards),
                    binding.least > 0 ? absl::StrCat(", at least ", binding.least) : "", "\n");
  }
  for (size_t i = 0; i < guards.inputs.size(); ++i) {
    const Expected& input = guards.inputs[i];
    const bool constant = input.kind == Observed::Kind::kConstant;
    absl::StrAppend(
        &text, input.name, " is ",
        constant ? ConstantOf(input.value.tensor.dtype, input.value.number.constant()) : ToString(input.value));
    if (!guards.alias_groups.empty() && input.kind == Observed::Kind::kTensor) {
      absl::StrAppend(&text, guards.alias_groups[i] == static_cast<int>(i)
                                 ? ", apart from those before it"
                                 : ", sharing memory with " + guards.inputs[guards.alias_groups[i]].name);
    }
    text += "\n";
  }
  for (const Condition& condition : guards.conditions)
    absl::StrAppend(&text, ToString(condition), "  # ", condition.reason, "\n");
  return text;
}

}  // namespace matchstick::compiler
