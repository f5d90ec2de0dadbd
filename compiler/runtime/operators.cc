#include "compiler/runtime/operators.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/jit_type.h>

#include <utility>

#include "compiler/fake/literal.h"
#include "compiler/runtime/observing.h"

namespace matchstick::compiler {
namespace {

constexpr std::string_view kOps = "torch.ops.";

struct LiteralValue {
  c10::IValue operator()(std::monostate /*none*/) const { return {}; }
  c10::IValue operator()(bool flag) const { return flag; }
  c10::IValue operator()(double real) const { return real; }
  c10::IValue operator()(DType dtype) const { return static_cast<at::ScalarType>(dtype); }
  c10::IValue operator()(Device device) const { return TorchDevice(device); }
  c10::IValue operator()(MemoryFormat format) const { return static_cast<at::MemoryFormat>(format); }
  c10::IValue operator()(Strided /*layout*/) const { return at::kStrided; }
};

c10::IValue AsType(c10::IValue value, const c10::TypePtr& type) {
  switch (type->kind()) {
    case c10::TypeKind::OptionalType:
      return value.isNone() ? std::move(value) : AsType(std::move(value), type->containedType(0));
    case c10::TypeKind::TensorType:
      if (value.isNone()) return at::Tensor();
      return value.isTensor() ? std::move(value) : at::native::wrapped_scalar_tensor(value.toScalar());
    case c10::TypeKind::FloatType:
      return value.toScalar().toDouble();
    case c10::TypeKind::BoolType:
      return value.toScalar().toBool();
    case c10::TypeKind::ListType: {
      c10::impl::GenericList list(type->containedType(0));
      for (const c10::IValue& item : value.toListRef()) list.push_back(AsType(item, type->containedType(0)));
      return list;
    }
    default:
      return value;
  }
}

}  // namespace

c10::OperatorHandle OperatorNamed(const std::string& target) {
  const size_t dot = target.find('.', kOps.size());
  const size_t last = target.rfind('.');
  const std::string name =
      target.substr(kOps.size(), dot - kOps.size()) + "::" + target.substr(dot + 1, last - dot - 1);
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(),
                                                        target.ends_with(".default") ? "" : &target[last + 1]);
}

std::string TargetOf(const c10::OperatorHandle& op) {
  std::string name = op.operator_name().name;
  const std::string& overload = op.operator_name().overload_name;
  return std::string(kOps) + name.replace(name.find("::"), 2, ".") + "." + (overload.empty() ? "default" : overload);
}

c10::IValue ValueOfConstant(const Argument& constant) {
  if (constant.kind == Argument::Kind::kInt) return constant.number;
  return constant.kind == Argument::Kind::kString ? c10::IValue(constant.text)
                                                  : std::visit(LiteralValue(), ParseLiteral(constant.text));
}

c10::IValue CallOperator(const c10::OperatorHandle& op, std::vector<c10::IValue> arguments) {
  const std::vector<c10::Argument>& parameters = op.schema().arguments();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (i == arguments.size()) arguments.push_back(parameters[i].default_value().value_or(c10::IValue()));
    // A list of a fixed length may be given as one number.
    if (const std::optional<int32_t> count = parameters[i].N(); count && arguments[i].isInt())
      arguments[i] = std::vector<int64_t>(*count, arguments[i].toInt());
    arguments[i] = AsType(std::move(arguments[i]), parameters[i].type());
  }
  op.callBoxed(arguments);
  if (arguments.size() <= 1) return arguments.empty() ? c10::IValue() : std::move(arguments[0]);
  c10::impl::GenericList results(c10::AnyType::get());
  for (c10::IValue& result : arguments) results.push_back(std::move(result));
  return results;
}

}  // namespace matchstick::compiler
