#include "compiler/runtime/tracer.h"

#include <ATen/core/jit_type.h>
#include <torch/library.h>

#include <utility>

#include "compiler/driver/user_line.h"
#include "compiler/errors.h"
#include "compiler/fake/literal.h"
#include "compiler/runtime/inference.h"
#include "compiler/runtime/observing.h"
#include "compiler/runtime/operators.h"

namespace matchstick::compiler {
namespace {

// LibTorch leaves this key to libraries that trace. It comes before autograd and autocast, and before the choice of a
// backend, so factory functions reach it too.
constexpr c10::DispatchKey kTracingKey = c10::DispatchKey::DeferredInit;

// The overload that returns what this one writes to its `out` arguments.
std::optional<c10::OperatorHandle> WithoutOut(const c10::OperatorHandle& op) {
  std::vector<c10::Argument> wanted = op.schema().arguments();
  const size_t outs = std::erase_if(wanted, [](const c10::Argument& each) { return each.is_out(); });
  const auto same = [](const c10::Argument& left, const c10::Argument& right) {
    return left.name() == right.name() && *left.type() == *right.type();
  };
  for (const c10::OperatorName& name :
       outs > 0 ? c10::Dispatcher::singleton().getAllOpNames() : std::vector<c10::OperatorName>()) {
    std::optional<c10::OperatorHandle> other =
        name.name == op.operator_name().name ? c10::Dispatcher::singleton().findSchema(name) : std::nullopt;
    if (other && other->schema().returns().size() == outs &&
        std::ranges::equal(other->schema().arguments(), wanted, same))
      return other;
  }
  return std::nullopt;
}

class Tracer {
 public:
  Tracer(Builder& builder, const Keeper& keep)
      : builder_(builder),
        keep_(keep),
        shapes_(std::make_shared<Shapes*>(&builder.graph().shapes())),
        outer_(std::exchange(current, this)) {}
  Tracer(const Tracer&) = delete;
  ~Tracer() {
    *shapes_ = nullptr;
    current = outer_;
  }

  static inline thread_local Tracer* current = nullptr;

  c10::IValue ValueOf(const Argument& argument) {
    const Fake value = builder_.graph().ValueOf(argument);
    if (value.kind == Fake::Kind::kTensor)
      return at::Tensor(c10::make_intrusive<FakeImpl>(argument, value.tensor, shapes_));
    if (value.kind == Fake::Kind::kInt) return ToSymInt(value.number, shapes_);
    if (value.kind != Fake::Kind::kList) return at::Tensor();
    c10::impl::GenericList items(c10::TensorType::get());
    for (int64_t i = 0; i < std::ssize(value.items); ++i) items.push_back(ValueOf(builder_.Item(argument, i)));
    return items;
  }

  Argument ArgumentFor(const at::Tensor& tensor) {
    if (!tensor.defined()) return Spell({});
    if (const FakeImpl* fake = FakeImpl::Of(tensor)) {
      TORCH_CHECK(fake->shapes() == shapes_,
                  "A tensor of another tracing was kept and used again. Return it from the function instead.");
      return fake->node();
    }
    const c10::impl::ExcludeDispatchKeyGuard real(kTracingKey);
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) return ArgumentFor(tensor.item(), nullptr);
    if (tensor.requires_grad() && c10::GradMode::is_enabled())
      throw Unsupported("it captures a tensor that requires a gradient");
    const auto [entry, added] = captured_.try_emplace(tensor.unsafeGetTensorImpl());
    if (added) entry->second = Kept(tensor, Fake::Of(LayoutOf(tensor, **shapes_)));
    return entry->second;
  }

  void Intercept(const c10::OperatorHandle& op, c10::Stack& stack) {
    for (const c10::DispatchKey autocast : {c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA}) {
      if (!c10::impl::tls_is_dispatch_key_excluded(autocast) && op.hasKernelForDispatchKey(autocast))
        return op.callBoxedForDispatchKey(autocast, stack);
    }
    if (!HasRuleOrDecomposition(TargetOf(op)) &&
        op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
      return op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
    }
    const std::vector<c10::IValue> arguments = torch::jit::pop(stack, op.schema().arguments().size());
    try {
      for (c10::IValue& result : Results(op, arguments)) stack.push_back(std::move(result));
    } catch (const ShapeError& error) {
      const std::string line = UserLine();
      TORCH_CHECK(false, line, line.empty() ? "" : ": ", error.what());
    }
  }

 private:
  Argument Kept(const c10::IValue& value, Fake fake) {
    builder_.NameOrigin("a captured value", "", {});
    Argument node = builder_.EmitOpaque({.target = "captured.value"}, {std::move(fake), {.host = keep_(value)}},
                                        "it is no argument");
    captured_groups_.insert(builder_.graph().ValueOf(node).tensor.storage->group);
    return node;
  }

  Argument ArgumentFor(const c10::IValue& value, const c10::TypePtr& type) {
    if (type && type->kind() == c10::TypeKind::OptionalType)
      return value.isNone() ? Spell({}) : ArgumentFor(value, type->containedType(0));
    if (value.isTensor()) return ArgumentFor(value.toTensor());
    if (value.isList()) {
      Argument list = {.kind = Argument::Kind::kList};
      for (const c10::IValue& item : value.toListRef()) list.items.push_back(ArgumentFor(item, nullptr));
      return list;
    }
    if (value.isNone()) return Spell({});
    if (value.isString()) return Argument::String(value.toStringRef());
    if (value.isDevice() && (value.toDevice().is_cpu() || value.toDevice().is_cuda())) {
      const c10::Device device = value.toDevice();
      return Spell(DeviceOf(
          device.is_cuda() && !device.has_index() ? c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDevice() : device));
    }
    const c10::TypeKind kind = type ? type->kind() : c10::TypeKind::AnyType;
    if (kind == c10::TypeKind::ScalarTypeType && IsLowered(static_cast<DType>(value.toInt())))
      return Spell(static_cast<DType>(value.toInt()));
    if (kind == c10::TypeKind::MemoryFormatType) return Spell(static_cast<MemoryFormat>(value.toInt()));
    if (kind == c10::TypeKind::LayoutType && value.toLayout() == at::kStrided) return Spell(Strided());
    if (value.isInt() || value.isSymInt()) return builder_.Size(FromSymInt(value.toSymInt()));
    if (!value.isScalar() || value.isComplexDouble()) return Kept(value, {.kind = Fake::Kind::kObject});
    const c10::Scalar number = Concrete(value.toScalar());
    return number.isBoolean() ? Spell(number.toBool()) : Spell(number.toDouble());
  }

  Node NodeFor(const c10::OperatorHandle& op, const std::vector<c10::IValue>& arguments) {
    Node node = {.name = "call" + std::to_string(calls_++), .target = TargetOf(op)};
    for (size_t i = 0; i < arguments.size(); ++i) {
      const c10::Argument& parameter = op.schema().arguments()[i];
      node.args.push_back(ArgumentFor(arguments[i], parameter.real_type()));
      if (parameter.alias_info() != nullptr && parameter.alias_info()->isWrite()) CheckWritable(node.args.back());
    }
    return node;
  }

  void CheckWritable(const Argument& argument) const {
    for (const int group : GroupsOf(builder_.graph().ValueOf(argument))) {
      if (captured_groups_.contains(group)) throw Unsupported("it writes to a tensor that is not among its arguments");
    }
  }

  Argument Record(const c10::OperatorHandle& op, const std::vector<c10::IValue>& arguments) {
    const auto describe = [&] {
      const c10::impl::ExcludeDispatchKeyGuard real(kTracingKey);
      return Describe(op, arguments, shapes_);
    };
    if (op.operator_name().name.starts_with("aten::as_strided")) builder_.graph().context().reads_storage = true;
    return builder_.Add(NodeFor(op, arguments), {describe, nullptr});
  }

  void Resize(const at::Tensor& tensor, const Exprs& sizes, const Dims& order) {
    CheckWritable(ArgumentFor(tensor));
    FakeImpl& fake = *FakeImpl::Of(tensor);
    Shapes& shapes = **shapes_;
    builder_.NameOrigin("resize_.default", "", {});
    const auto equal = [&](const Expr& left, const Expr& right) {
      return shapes.IsBacked(left - right) ? shapes.Equal(left, right) : left == right;
    };
    if (std::ranges::equal(fake.fake().sizes, sizes, equal)) return;
    const Argument list = builder_.Sizes(sizes);
    const bool plain = order == PlainOrder(std::ssize(sizes));
    const Argument format =
        plain ? Spell({}) : Spell(sizes.size() == 4 ? MemoryFormat::kChannelsLast : MemoryFormat::kChannelsLast3d);
    // If its sizes turn out to be the same it keeps its strides, and only LibTorch will know.
    const bool unknown = fake.fake().opaque || (!shapes.IsBacked(Product(sizes)) && !IsContiguous(fake.fake(), shapes));
    const FakeTensor resized = {.dtype = fake.fake().dtype,
                                .device = fake.fake().device,
                                .sizes = sizes,
                                .strides = DenseStrides(sizes, order),
                                .opaque = unknown};
    const Argument node = builder_.EmitOpaque(
        {.target = std::string(kAten) + "resize_.default", .args = {fake.node(), list, format}},
        {Fake::Of(resized), {.writes = {0}, .aliases = 0, .ordered = true}}, "it changes the caller's tensor");
    fake.Become(node, builder_.graph().ValueOf(node).tensor);
  }

  std::vector<c10::IValue> Results(const c10::OperatorHandle& op, const std::vector<c10::IValue>& arguments) {
    const c10::FunctionSchema& schema = op.schema();
    if (schema.name() == "aten::resize_") {
      Exprs sizes;
      for (const c10::IValue& size : arguments[1].toListRef())
        sizes.push_back((*shapes_)->AsSize(FromSymInt(size.toSymInt())));
      const bool plain = arguments[2].isNone() || arguments[2].toMemoryFormat() == at::MemoryFormat::Contiguous;
      Resize(arguments[0].toTensor(), sizes, (plain ? PlainOrder : ChannelsLastOrder)(std::ssize(sizes)));
      return {arguments[0]};
    }
    if (op.hasTag(at::Tag::inplace_view)) return {Restride(op, arguments)};
    if (const std::optional<c10::OperatorHandle> functional = WithoutOut(op)) return WriteOut(*functional, arguments);

    const Argument result = Record(op, arguments);
    std::vector<c10::IValue> results;
    for (size_t i = 0; i < schema.returns().size(); ++i) {
      const c10::AliasInfo* alias = schema.returns()[i].alias_info();
      const auto written = std::ranges::find_if(schema.arguments(), [&](const c10::Argument& each) {
        return alias && alias->isWrite() && each.alias_info() && *each.alias_info() == *alias;
      });
      results.push_back(written != schema.arguments().end()
                            ? arguments[written - schema.arguments().begin()]
                            : ValueOf(schema.returns().size() > 1 ? builder_.Item(result, i) : result));
    }
    return results;
  }

  // As t_ and squeeze_ do.
  c10::IValue Restride(const c10::OperatorHandle& op, const std::vector<c10::IValue>& arguments) {
    c10::OperatorName name = op.operator_name();
    name.name.pop_back();
    if (name.name == "aten::transpose") name.overload_name = "int";
    const std::optional<c10::OperatorHandle> view = c10::Dispatcher::singleton().findSchema(name);
    FakeImpl* fake = FakeImpl::Of(arguments[0].toTensor());
    const TypedGraph& graph = builder_.graph();
    if (!view || !HasRuleOrDecomposition(TargetOf(*view)) || fake == nullptr ||
        graph.node(graph.PositionOf(fake->node().text)).kind == Node::Kind::kInput) {
      throw Unsupported("it changes a tensor's layout in place, with " + op.operator_name().name);
    }
    const Argument node = Record(*view, arguments);
    fake->Become(node, graph.ValueOf(node).tensor);
    return arguments[0];
  }

  std::vector<c10::IValue> WriteOut(const c10::OperatorHandle& functional, const std::vector<c10::IValue>& arguments) {
    const auto first_out = arguments.begin() + std::ssize(functional.schema().arguments());
    c10::Stack results(arguments.begin(), first_out);
    Intercept(functional, results);
    for (size_t i = 0; i < results.size(); ++i) {
      const at::Tensor& out = first_out[static_cast<int64_t>(i)].toTensor();
      const FakeTensor result = builder_.graph().ValueOf(ArgumentFor(results[i].toTensor())).tensor;
      if (!c10::canCast(results[i].toTensor().scalar_type(), out.scalar_type())) {
        throw ShapeError(c10::str(functional.operator_name().name, " gives ", Name(result.dtype),
                                  ", which cannot be cast to the dtype of its out, ", out.scalar_type()));
      }
      Resize(out, result.sizes, PlainOrder(result.rank()));
      Record(OperatorNamed(std::string(kAten) + "copy_.default"), {out, results[i], false});
    }
    return {first_out, arguments.end()};
  }

  Builder& builder_;
  const Keeper& keep_;
  const ShapesHandle shapes_;
  Tracer* const outer_;
  std::map<c10::TensorImpl*, Argument> captured_;
  std::set<int> captured_groups_;
  int calls_ = 0;
};

void InterceptCall(const c10::OperatorHandle& op, c10::Stack* stack) {
  TORCH_CHECK(Tracer::current != nullptr, "A function that Matchstick traces must not hand work to other threads.");
  Tracer::current->Intercept(op, *stack);
}

}  // namespace

bool IsTracing() { return Tracer::current != nullptr; }

std::vector<Argument> Trace(const Traced& function, const std::vector<c10::IValue>& arguments,
                            const std::vector<Argument>& inputs, Builder& builder, const Keeper& keep) {
  [[maybe_unused]] static const auto* const registration = [] {
    auto* library = new torch::Library(torch::Library::IMPL, "_", kTracingKey, __FILE__, __LINE__);
    return &library->fallback(torch::CppFunction::makeFromBoxedFunction<InterceptCall>());
  }();

  Tracer tracer(builder, keep);
  std::vector<c10::IValue> fakes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Fake::Kind kind = builder.graph().ValueOf(inputs[i]).kind;
    if (kind == Fake::Kind::kObject)
      throw Unsupported("its argument " + std::to_string(i) + " is no strided tensor, integer, float or bool");
    fakes.push_back(kind == Fake::Kind::kNone ? arguments[i] : tracer.ValueOf(inputs[i]));
  }
  const c10::impl::IncludeDispatchKeyGuard tracing(kTracingKey);
  std::vector<Argument> results;
  for (const at::Tensor& result : function(fakes)) results.push_back(tracer.ArgumentFor(result));
  return results;
}

}  // namespace matchstick::compiler
