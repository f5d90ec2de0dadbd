#include "compiler/runtime/inference.h"

#include <ATen/ops/empty_strided.h>

#include <utility>

#include "compiler/errors.h"
#include "compiler/runtime/observing.h"
#include "compiler/runtime/operators.h"

namespace matchstick::compiler {
namespace {

enum class Means { kSymbolicMeta, kMeta, kZeros };

// A stand-in for sizes that depend on data, where an op must have numbers.
constexpr int64_t kSomeSize = 2;

class Rehearsal {
 public:
  Rehearsal(const c10::OperatorHandle& op, Means means, const ShapesHandle& shapes)
      : op_(op),
        means_(means),
        shapes_(shapes),
        depends_on_data_(op.hasTag(at::Tag::dynamic_output_shape) || op.hasTag(at::Tag::data_dependent_output)) {}

  Fake Run(const std::vector<c10::IValue>& arguments) {
    std::vector<c10::IValue> given;
    for (size_t i = 0; i < arguments.size(); ++i) {
      given.push_back(StandIn(arguments[i]));
      if (op_.schema().arguments()[i].name() != "device") continue;
      if (!arguments[i].isNone()) device_ = arguments[i].toDevice();
      if (means_ != Means::kZeros) given.back() = c10::Device(c10::kMeta);
    }
    return ValueOf(CallOperator(op_, std::move(given)));
  }

 private:
  c10::SymInt Number(const Expr& expr) {
    Shapes& shapes = **shapes_;
    if (means_ == Means::kSymbolicMeta) return ToSymInt(shapes.Simplify(expr), shapes_);
    if (shapes.IsBacked(expr)) return depends_on_data_ ? shapes.Hint(expr) : shapes.Fix(expr);
    depends_on_data_ = true;
    return Substitute(expr,
                      [&](const Atom& atom) {
                        return shapes.IsBacked(Expr::Size(atom.id, 0)) ? shapes.hints()[atom.id] : kSomeSize;
                      })
        .constant();
  }

  c10::IValue StandIn(const c10::IValue& value) {
    if (value.isSymInt()) return Number(FromSymInt(value.toSymInt()));
    if (value.isList()) {
      c10::impl::GenericList list(c10::AnyType::get());
      for (const c10::IValue& item : value.toListRef()) list.push_back(StandIn(item));
      return list;
    }
    if (!value.isTensor() || !value.toTensor().defined() || value.toTensor().unsafeGetTensorImpl()->is_wrapped_number())
      return value;
    const at::Tensor& tensor = value.toTensor();
    if (!device_ || device_->is_cpu()) device_ = tensor.device();
    const FakeTensor fake =
        FakeImpl::Of(tensor) != nullptr ? FakeImpl::Of(tensor)->fake() : LayoutOf(tensor, **shapes_);
    std::vector<c10::SymInt> sizes, strides;
    for (const Expr& size : fake.sizes) sizes.push_back(Number(size));
    for (const Expr& stride : IsDense(fake, **shapes_) && !fake.opaque ? fake.strides : ContiguousStrides(fake.sizes))
      strides.push_back(Number(stride));
    const at::Tensor empty = at::empty_strided_symint(
        sizes, strides, at::dtype(tensor.dtype()).device(means_ == Means::kZeros ? tensor.device() : c10::kMeta));
    return means_ == Means::kZeros ? empty.zero_() : empty;
  }

  Fake ValueOf(const c10::IValue& value) {
    Shapes& shapes = **shapes_;
    if (value.isList()) {
      std::vector<Fake> items;
      for (const c10::IValue& item : value.toListRef()) items.push_back(ValueOf(item));
      return Fake::Of(std::move(items));
    }
    if (value.isInt() || value.isSymInt())
      return Fake::Of(depends_on_data_ ? shapes.NewUnbacked(INT64_MIN / 2) : FromSymInt(value.toSymInt()));
    if (value.isNone() || (value.isTensor() && !value.toTensor().defined())) return {};
    if (!value.isTensor()) throw Unsupported(ShortName(TargetOf(op_)) + " needs a tensor's values");
    FakeTensor tensor = LayoutOf(value.toTensor(), shapes);
    const Dims order = OrderOf(tensor, shapes);
    tensor.opaque |= !IsDense(tensor, shapes);
    tensor.device = DeviceOf(device_.value_or(c10::kCPU));
    const int64_t unknown = op_.operator_name().name == "aten::nonzero" ? 1 : tensor.rank();
    for (int64_t dim = 0; dim < tensor.rank(); ++dim)
      tensor.sizes[dim] = depends_on_data_ && dim < unknown ? shapes.NewUnbacked() : shapes.AsSize(tensor.sizes[dim]);
    tensor.strides = DenseStrides(tensor.sizes, order);
    return Fake::Of(std::move(tensor));
  }

  const c10::OperatorHandle& op_;
  const Means means_;
  const ShapesHandle& shapes_;
  bool depends_on_data_;
  std::optional<c10::Device> device_;
};

bool HasUnbacked(const Fake& value, const Shapes& shapes) {
  return !shapes.IsBacked(value.number) || !shapes.IsBacked(value.tensor.numel()) ||
         std::ranges::any_of(value.items, [&](const Fake& item) { return HasUnbacked(item, shapes); });
}

void MakeOpaque(Fake& value) {
  value.tensor.opaque = true;
  for (Fake& item : value.items) MakeOpaque(item);
}

}  // namespace

FakeTensor LayoutOf(const at::Tensor& tensor, const Shapes& shapes) {
  if (tensor.layout() != at::kStrided || tensor.is_nested()) throw Unsupported("it uses a tensor that is not strided");
  FakeTensor fake = {.dtype = static_cast<DType>(tensor.scalar_type()), .device = DeviceOf(tensor.device())};
  fake.opaque = !IsPlain(tensor) || !IsLowered(fake.dtype);
  for (const c10::SymInt& size : tensor.sym_sizes()) fake.sizes.push_back(shapes.Simplify(FromSymInt(size)));
  for (const c10::SymInt& stride : tensor.sym_strides()) fake.strides.push_back(shapes.Simplify(FromSymInt(stride)));
  return fake;
}

Description Describe(const c10::OperatorHandle& op, const std::vector<c10::IValue>& arguments,
                     const ShapesHandle& shapes) {
  Description description;
  for (const Means means : {Means::kSymbolicMeta, Means::kMeta, Means::kZeros}) {
    try {
      description.value = Rehearsal(op, means, shapes).Run(arguments);
      break;
    } catch (const Unsupported&) {
      if (means == Means::kZeros) throw;
    } catch (const c10::Error& error) {
      if (means == Means::kZeros) throw ShapeError(ShortName(TargetOf(op)) + ": " + error.what_without_backtrace());
    }
  }
  const c10::FunctionSchema& schema = op.schema();
  Effects& effects = description.effects;
  const bool aliases =
      std::ranges::any_of(schema.returns(), [](const c10::Argument& each) { return each.alias_info() != nullptr; });
  for (int i = 0; i < std::ssize(schema.arguments()); ++i) {
    const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
    if (alias != nullptr && alias->isWrite()) effects.writes.push_back(i);
    if (alias != nullptr && aliases && effects.aliases < 0) effects.aliases = i;
  }
  if (aliases) MakeOpaque(description.value);
  effects.ordered = schema.returns().empty() || !schema.name().starts_with("aten::") ||
                    op.hasTag(at::Tag::nondeterministic_seeded) || HasUnbacked(description.value, **shapes);
  return description;
}

}  // namespace matchstick::compiler
