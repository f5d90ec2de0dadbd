#include "compiler/guards/inputs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace matchstick::compiler {
namespace {

using Field = Binding::Field;

// So far from the ends of int64 that arithmetic on it cannot overflow.
constexpr int64_t kLeastSymbolicInt = -(int64_t{1} << 40);

struct Faker {
  // Sizes of 0 and 1 are never symbolic, since they change what broadcasts and what is contiguous.
  Expr SizeOrInt(int input, int dim, int64_t value) {
    const Field field = dim < 0 ? Field::kValue : Field::kSize;
    const bool declared = foreknowledge.is_symbolic && foreknowledge.is_symbolic(input, dim);
    if (!declared && !history.HasChanged(input, field, std::max(dim, 0))) return value;
    Expr expr = value;
    const std::optional<Expr> known = declared ? foreknowledge.known(input, dim) : std::nullopt;
    if (known && context.shapes.Hint(*known) == value) {
      expr = dim < 0 ? *known : context.shapes.AsSize(*known);
    } else if (value >= 2 || (dim < 0 && value >= kLeastSymbolicInt)) {
      expr = Bind({.input = input,
                   .field = field,
                   .dim = std::max(dim, 0),
                   .least = value >= 2 ? 2 : (value >= 0 ? 0 : kLeastSymbolicInt)},
                  value);
    }
    if (declared) foreknowledge.bound(input, dim, expr);
    return expr;
  }

  // A stride is, where it can be, the extent of a dimension inside it.
  Exprs Strides(int input, const Observed& real, const Exprs& sizes) {
    Dims order = PlainOrder(std::ssize(sizes));
    std::ranges::reverse(order);
    std::ranges::stable_sort(order, {}, [&](int64_t dim) { return real.strides[dim]; });
    std::map<int64_t, Expr> extents = {{0, 0}, {1, 1}};
    const bool symbolic = !Product(sizes).is_constant();
    Exprs strides(sizes.size());
    for (const int dim : order) {
      const int64_t value = real.strides[dim];
      const bool matters = real.sizes[dim] > 1 && Product(sizes) != 0;
      // A gap between rows of a fixed length, as in a slice of a wider matrix, is likely to stay as it is.
      const bool moves =
          history.HasChanged(input, Field::kStride, dim) || (symbolic && !extents.rbegin()->second.is_constant());
      if (const auto found = extents.find(value); found != extents.end()) {
        strides[dim] = found->second;
      } else {
        strides[dim] =
            matters && moves ? Bind({.input = input, .field = Field::kStride, .dim = dim, .least = 2}, value) : value;
      }
      if (matters) extents.try_emplace(value * real.sizes[dim], strides[dim] * sizes[dim]);
    }
    return strides;
  }

  Expr Bind(Binding binding, int64_t value) {
    Expr symbol = context.shapes.NewSymbol(value, binding.least);
    binding.symbol = symbol.atom()->id;
    guards.bindings.push_back(binding);
    return symbol;
  }

  const History& history;
  const Foreknowledge& foreknowledge;
  Context& context;
  Guards& guards;
};

}  // namespace

void History::Record(const std::vector<Observed>& inputs) {
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const auto note = [&](Field field, int dim, int64_t value) {
      std::optional<int64_t>& seen = seen_.try_emplace({input, field, dim}, value).first->second;
      if (seen != value) seen.reset();
    };
    const Observed& real = inputs[input];
    if (real.kind == Observed::Kind::kInt) note(Field::kValue, 0, real.value);
    for (int dim = 0; dim < std::ssize(real.sizes); ++dim) {
      note(Field::kSize, dim, real.sizes[dim]);
      note(Field::kStride, dim, real.strides[dim]);
    }
  }
}

bool History::HasChanged(int input, Field field, int dim) const {
  const auto found = seen_.find({input, field, dim});
  return found != seen_.end() && !found->second;
}

Guards FakeInputs(const Arguments& arguments, const History& history, const Foreknowledge& foreknowledge,
                  Context& context) {
  Guards guards = {.modes = arguments.modes, .alias_groups = AliasGroups(arguments.inputs)};
  Faker faker = {history, foreknowledge, context, guards};
  context.shapes.set_reason("the inputs");
  context.default_dtype = arguments.default_dtype;
  context.deterministic = arguments.deterministic;
  context.has_onednn = arguments.has_onednn;
  const auto count = static_cast<int>(arguments.inputs.size());
  guards.inputs.resize(count);
  // Integers first, since they are often the symbols that sizes are made of.
  for (int input = 0; input < count; ++input) {
    const Observed& real = arguments.inputs[input];
    if (real.kind == Observed::Kind::kInt)
      guards.inputs[input].value = Fake::Of(faker.SizeOrInt(input, -1, real.value));
  }
  const int first_storage = context.storages;
  context.storages += count;
  for (int input = 0; input < count; ++input) {
    const Observed& real = arguments.inputs[input];
    Expected& expected = guards.inputs[input];
    expected.name =
        input < std::ssize(foreknowledge.names) ? foreknowledge.names[input] : absl::StrCat("argument", input);
    expected.kind = real.kind;
    FakeTensor& tensor = expected.value.tensor;
    tensor = {.dtype = real.dtype, .device = real.device, .opaque = real.opaque};
    if (real.kind == Observed::Kind::kConstant) expected.value.number = real.value;
    if (real.kind == Observed::Kind::kConstant || real.kind == Observed::Kind::kInt) continue;

    FakeStorage storage = {
        .id = first_storage + input, .group = first_storage + guards.alias_groups[input], .foreign = true};
    expected.value.kind = real.kind == Observed::Kind::kTensor ? Fake::Kind::kTensor : Fake::Kind::kObject;
    if (real.kind == Observed::Kind::kTensor) {
      for (int dim = 0; dim < std::ssize(real.sizes); ++dim)
        tensor.sizes.push_back(faker.SizeOrInt(input, dim, real.sizes[dim]));
      tensor.strides = faker.Strides(input, real, tensor.sizes);
      storage.origin = faker.Bind({.input = input, .field = Field::kOffset}, real.offset);
      storage.size = faker.Bind({.input = input, .field = Field::kStorageSize}, real.storage_size);
    }
    tensor.storage = std::make_shared<FakeStorage>(std::move(storage));
  }
  return guards;
}

}  // namespace matchstick::compiler
