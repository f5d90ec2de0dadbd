#include "compiler/fake/call.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ir/graph.h"

namespace matchstick::compiler {

Signature::Signature(const char* text) : operands(std::string::npos) {
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (word == "|") {
      operands = parameters.size();
      continue;
    }
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, '=');
    Argument value = Argument::Code(parts.second.empty() ? "None" : parts.second);
    if (int64_t number = 0; absl::SimpleAtoi(parts.second, &number)) value = Argument::Int(number);
    parameters.push_back({parts.first, value});
  }
  operands = std::min(operands, parameters.size());
}

bool IsNone(const Argument& argument) { return argument.kind == Argument::Kind::kCode && argument.text == "None"; }

void Require(bool condition, const char* otherwise) {
  if (!condition) throw Unsupported(otherwise);
}

Call::Call(const Node& node, const Signature& signature, const TypedGraph& graph)
    : node_(node), signature_(signature), graph_(graph), op_(OpName(node)) {
  const std::vector<Keyword>& parameters = signature.parameters;
  Require(node.args.size() <= parameters.size(), "it has more arguments than expected");
  for (size_t i = 0; i < parameters.size(); ++i)
    bound_.push_back(i < node.args.size() ? &node.args[i] : &parameters[i].value);
  for (const Keyword& keyword : node.kwargs) {
    const auto found = std::ranges::find(parameters, keyword.name, &Keyword::name);
    if (found == parameters.end()) throw Unsupported(absl::StrCat("it takes ", keyword.name));
    bound_[found - parameters.begin()] = &keyword.value;
  }
}

const Argument& Call::Raw(std::string_view name) const {
  static const auto& none = *new Argument(Argument::Code("None"));
  const auto found = std::ranges::find(signature_.parameters, name, &Keyword::name);
  return found == signature_.parameters.end() ? none : *bound_[found - signature_.parameters.begin()];
}

bool Call::Has(std::string_view name) const { return !IsNone(Raw(name)); }

FakeTensor Call::Tensor(const Argument& argument) const {
  Fake value = graph_.ValueOf(argument);
  Require(value.kind == Fake::Kind::kTensor, "an operand is not a plain tensor");
  if (!IsLowered(value.tensor.dtype)) throw Unsupported(absl::StrCat("it takes ", Name(value.tensor.dtype)));
  Require(!value.tensor.opaque, "an operand has a layout that only LibTorch knows");
  return Simplified(std::move(value), shapes()).tensor;
}

Number Call::Scalar(std::string_view name) const {
  if (Raw(name).kind != Argument::Kind::kCode) return {.whole = Int(name)};
  const Literal literal = ParseLiteral(Raw(name).text);
  if (const bool* flag = std::get_if<bool>(&literal))
    return {.dtype = DType::kBool, .whole = static_cast<int64_t>(*flag)};
  Require(std::holds_alternative<double>(literal), "a number is missing");
  return {.dtype = DType::kFloat64, .real = std::get<double>(literal)};
}

double Call::Real(std::string_view name) const {
  const Number number = Scalar(name);
  return number.dtype == DType::kFloat64 ? number.real : static_cast<double>(shapes().Fix(number.whole));
}

Expr Call::Int(std::string_view name) const {
  const Fake value = graph_.ValueOf(Raw(name));
  Require(value.kind == Fake::Kind::kInt, "a number is known only at run time");
  return shapes().Simplify(value.number);
}

Exprs Call::Ints(std::string_view name) const {
  const Fake value = graph_.ValueOf(Raw(name));
  if (value.kind != Fake::Kind::kList) return {Int(name)};
  Exprs numbers;
  for (const Fake& item : value.items) {
    Require(item.kind == Fake::Kind::kInt, "a number is known only at run time");
    numbers.push_back(shapes().Simplify(item.number));
  }
  return numbers;
}

Exprs Call::Sizes(std::string_view name) const {
  Exprs sizes = Ints(name);
  for (Expr& size : sizes) {
    size = shapes().AsSize(size);
    if (size.is_constant() && size.constant() < 0)
      throw ShapeError(absl::StrCat("the size ", size.constant(), " is negative"));
  }
  return sizes;
}

Dims Call::FixedList(std::string_view name) const {
  Dims numbers;
  for (const Expr& number : Ints(name)) numbers.push_back(shapes().Fix(number));
  return numbers;
}

Dims Call::ReducedDims(std::string_view name, int64_t rank) const {
  Dims dims = Has(name) ? FixedList(name) : Dims();
  for (int64_t& dim : dims) dim = WrapDim(dim, rank);
  std::ranges::sort(dims);
  if (std::ranges::adjacent_find(dims) != dims.end()) throw ShapeError("a dimension is named twice");
  return dims.empty() || rank == 0 ? PlainOrder(rank) : dims;
}

FakeTensor Call::New(DType dtype, Device device, const Exprs& sizes, const Dims& order) const {
  if (!IsLowered(dtype)) throw Unsupported(absl::StrCat("it gives ", Name(dtype)));
  return graph_.NewTensor(dtype, device, sizes, DenseStrides(sizes, order));
}

FakeTensor Call::New(DType dtype, Device device, const Exprs& sizes) const {
  return New(dtype, device, sizes, PlainOrder(static_cast<int64_t>(sizes.size())));
}

void Call::RequireFits(std::string_view name, DType dtype) const {
  if (!Has(name) || IsTensor(name) || !IsFloating(dtype)) return;
  const Number number = Scalar(name);
  const double value = number.dtype == DType::kFloat64 ? number.real : static_cast<double>(number.whole.constant());
  Require(!std::isfinite(value) || std::abs(value) <= Largest(dtype), "a number does not fit its dtype");
}

void Call::ExpectEqual(const Expr& left, const Expr& right, const char* what) const {
  if (shapes().Equal(left, right)) return;
  throw ShapeError(absl::StrCat(what, " differ: ", shapes().Hint(left), " and ", shapes().Hint(right)));
}

}  // namespace matchstick::compiler
