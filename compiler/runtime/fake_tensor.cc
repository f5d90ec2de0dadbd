#include "compiler/runtime/fake_tensor.h"

#include <c10/core/SymNodeImpl.h>

#include <cmath>
#include <utility>

#include "compiler/errors.h"
#include "compiler/runtime/observing.h"

namespace matchstick::compiler {
namespace {

Shapes& Live(const ShapesHandle& shapes) {
  TORCH_CHECK(*shapes != nullptr,
              "A tensor or size of a function that Matchstick traced was kept after it. Return it instead.");
  return **shapes;
}

// An integer expression, a constant float, or a question that is asked only if someone needs its answer.
class SizeNode : public c10::SymNodeImpl {
 public:
  using Question = std::function<bool(Shapes&)>;
  using Node = c10::SymNode;

  SizeNode(ShapesHandle shapes, Expr expr, Question question, std::optional<double> real)
      : shapes_(std::move(shapes)), expr_(std::move(expr)), question_(std::move(question)), real_(real) {}

  static Expr ExprOf(const Node& node) {
    const auto* ours = dynamic_cast<const SizeNode*>(node.get());
    return ours != nullptr ? ours->expr_ : node->guard_int(__FILE__, __LINE__);
  }

  bool is_int() override { return !is_bool() && !is_float(); }
  bool is_bool() override { return question_ != nullptr; }
  bool is_float() override { return real_.has_value(); }
  bool is_symbolic() override { return true; }
  bool has_hint() override { return Live(shapes_).IsBacked(expr_); }
  std::string str() override {
    return is_int() ? ToString(expr_) : (is_bool() ? "a condition" : std::to_string(Real()));
  }
  std::optional<int64_t> maybe_as_int() override {
    return is_int() && expr_.is_constant() ? std::optional(expr_.constant()) : std::nullopt;
  }
  Node clone() override { return c10::make_intrusive<SizeNode>(shapes_, expr_, question_, real_); }
  Node wrap_int(int64_t number) override { return Int(number); }
  Node wrap_float(double real) override { return c10::make_intrusive<SizeNode>(shapes_, 0, nullptr, real); }
  Node wrap_bool(bool answer) override {
    return Ask([answer](Shapes&) { return answer; });
  }

  Node add(const Node& other) override {
    return real_ ? wrap_float(Real() + RealOf(other)) : Int(expr_ + ExprOf(other));
  }
  Node sub(const Node& other) override {
    return real_ ? wrap_float(Real() - RealOf(other)) : Int(expr_ - ExprOf(other));
  }
  Node mul(const Node& other) override {
    return real_ ? wrap_float(Real() * RealOf(other)) : Int(expr_ * ExprOf(other));
  }
  Node truediv(const Node& other) override { return wrap_float(Real() / RealOf(other)); }
  Node pow(const Node& other) override { return wrap_float(std::pow(Real(), RealOf(other))); }
  Node sym_float() override { return wrap_float(Real()); }
  Node floordiv(const Node& other) override { return Int(FloorDiv(expr_, ExprOf(other))); }
  Node mod(const Node& other) override { return Int(Mod(expr_, ExprOf(other))); }
  Node neg() override { return real_ ? wrap_float(-Real()) : Int(-expr_); }
  Node sym_min(const Node& other) override {
    return real_ ? wrap_float(std::min(Real(), RealOf(other))) : Int(Min(expr_, ExprOf(other)));
  }
  Node sym_max(const Node& other) override {
    return real_ ? wrap_float(std::max(Real(), RealOf(other))) : Int(Max(expr_, ExprOf(other)));
  }

  Node eq(const Node& other) override {
    return Ask([gap = GapTo(other)](Shapes& shapes) { return shapes.Equal(gap, 0); });
  }
  Node le(const Node& other) override {
    return Ask([gap = GapTo(other)](Shapes& shapes) { return shapes.AtMost(0, gap); });
  }
  Node lt(const Node& other) override {
    return Ask([gap = GapTo(other)](Shapes& shapes) { return shapes.Less(0, gap); });
  }
  Node ne(const Node& other) override { return eq(other)->sym_not(); }
  Node gt(const Node& other) override { return le(other)->sym_not(); }
  Node ge(const Node& other) override { return lt(other)->sym_not(); }
  Node sym_not() override {
    return Ask([own = question_](Shapes& shapes) { return !own(shapes); });
  }
  Node sym_and(const Node& other) override {
    return Ask([own = question_, other](Shapes& shapes) { return own(shapes) && other->bool_(); });
  }
  Node sym_or(const Node& other) override {
    return Ask([own = question_, other](Shapes& shapes) { return own(shapes) || other->bool_(); });
  }

  int64_t int_() override { return Live(shapes_).Fix(expr_); }
  bool bool_() override { return question_(Live(shapes_)); }
  int64_t guard_int(const char* /*file*/, int64_t /*line*/) override { return int_(); }
  bool guard_bool(const char* /*file*/, int64_t /*line*/) override { return bool_(); }
  double guard_float(const char* /*file*/, int64_t /*line*/) override { return Real(); }
  bool guard_or_false(const char* /*file*/, int64_t /*line*/) override { return AnswerOr(false); }
  bool guard_or_true(const char* /*file*/, int64_t /*line*/) override { return AnswerOr(true); }
  bool statically_known_true(const char* /*file*/, int64_t /*line*/) override { return AnswerOr(false); }
  // The op that expects it is run by LibTorch, which checks again.
  bool expect_true(const char* /*file*/, int64_t /*line*/) override { return AnswerOr(true); }

 private:
  Node Int(const Expr& expr) const { return c10::make_intrusive<SizeNode>(shapes_, expr, nullptr, std::nullopt); }
  Node Ask(Question question) const {
    return c10::make_intrusive<SizeNode>(shapes_, 0, std::move(question), std::nullopt);
  }
  double Real() { return real_ ? *real_ : static_cast<double>(int_()); }
  static double RealOf(const Node& node) { return node->guard_float(__FILE__, __LINE__); }
  // Its sign is that of the other less this.
  Expr GapTo(const Node& other) {
    return real_ ? static_cast<int>(RealOf(other) > Real()) - static_cast<int>(RealOf(other) < Real())
                 : ExprOf(other) - expr_;
  }

  bool AnswerOr(bool otherwise) {
    try {
      return bool_();
    } catch (const Unsupported&) {
      return otherwise;
    }
  }

  ShapesHandle shapes_;
  Expr expr_;
  Question question_;
  std::optional<double> real_;
};

}  // namespace

c10::SymInt ToSymInt(const Expr& expr, const ShapesHandle& shapes) {
  if (expr.is_constant()) return expr.constant();
  return c10::SymInt(c10::SymNode(c10::make_intrusive<SizeNode>(shapes, expr, nullptr, std::nullopt)));
}

Expr FromSymInt(const c10::SymInt& number) {
  return number.is_symbolic() ? SizeNode::ExprOf(number.toSymNode()) : number.expect_int();
}

c10::Scalar Concrete(const c10::Scalar& number) {
  if (number.isSymFloat()) return number.toSymFloat().guard_float(__FILE__, __LINE__);
  return number.isSymBool() ? c10::Scalar(number.toSymBool().guard_bool(__FILE__, __LINE__)) : number;
}

FakeImpl::FakeImpl(Argument node, const FakeTensor& fake, ShapesHandle shapes)
    : TensorImpl(
          c10::DispatchKeySet(fake.device.kind == Device::Kind::kCuda ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU),
          c10::scalarTypeToTypeMeta(static_cast<at::ScalarType>(fake.dtype)), TorchDevice(fake.device)),
      shapes_(std::move(shapes)) {
  set_storage_access_should_throw();
  set_custom_sizes_strides(SizesStridesPolicy::CustomSizes);
  Become(std::move(node), fake);
}

void FakeImpl::Become(Argument node, const FakeTensor& fake) {
  node_ = std::move(node);
  fake_ = fake;
  sizes_.clear();
  strides_.clear();
  for (const Expr& size : fake.sizes) sizes_.push_back(ToSymInt(size, shapes_));
  for (const Expr& stride : fake.strides) strides_.push_back(ToSymInt(stride, shapes_));
}

at::IntArrayRef FakeImpl::Fixed(const std::vector<c10::SymInt>& numbers, std::vector<int64_t>& fixed) const {
  Live(shapes_).set_reason("asking for sizes() or strides(), not sym_sizes() or sym_strides()");
  fixed.resize(numbers.size());
  for (size_t dim = 0; dim < numbers.size(); ++dim) fixed[dim] = numbers[dim].guard_int(__FILE__, __LINE__);
  return fixed;
}

at::IntArrayRef FakeImpl::strides_custom() const {
  if (fake_.opaque) throw Unsupported("only LibTorch knows the strides of this tensor");
  return Fixed(strides_, fixed_strides_);
}

c10::SymInt FakeImpl::sym_storage_offset_custom() const {
  return ToSymInt(fake_.storage->origin.value_or(0) + fake_.offset, shapes_);
}

bool FakeImpl::Has(const Dims& order) const {
  return !fake_.opaque && HasStrides(fake_, DenseStrides(fake_.sizes, order), Live(shapes_));
}

c10::SymBool FakeImpl::sym_is_contiguous_custom(at::MemoryFormat format) const {
  if (format == at::MemoryFormat::Contiguous) return Has(PlainOrder(fake_.rank()));
  return fake_.rank() == (format == at::MemoryFormat::ChannelsLast ? 4 : 5) && Has(ChannelsLastOrder(fake_.rank()));
}

bool FakeImpl::is_strides_like_custom(at::MemoryFormat format) const {
  return fake_.rank() == (format == at::MemoryFormat::ChannelsLast ? 4 : 5) &&
         OrderOf(fake_, Live(shapes_)) == ChannelsLastOrder(fake_.rank());
}

c10::SymBool FakeImpl::sym_is_non_overlapping_and_dense_custom() const { return Has(OrderOf(fake_, Live(shapes_))); }

}  // namespace matchstick::compiler
