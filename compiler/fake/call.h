// A node's arguments by name, as rules, decompositions and lowerings read them. An accessor throws Unsupported if the
// argument is not of the kind that it expects.
#ifndef MATCHSTICK_COMPILER_FAKE_CALL_H_
#define MATCHSTICK_COMPILER_FAKE_CALL_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/errors.h"
#include "compiler/fake/literal.h"
#include "compiler/fake/typed_graph.h"

namespace matchstick::compiler {

// Written as "self other | alpha=1". The names are ATen's, and one without a default may be None. In a pointwise op,
// those before the bar are its operands.
struct Signature {
  Signature(const char* text);  // NOLINT(google-explicit-constructor): tables spell it as text.

  std::vector<Keyword> parameters;
  size_t operands = 0;
};

// A Python number, or a symbolic size.
struct Number {
  DType dtype = DType::kInt64;  // kBool, kInt64 or kFloat64.
  Expr whole;
  double real = 0;
};

class Call {
 public:
  Call(const Node& node, const Signature& signature, const TypedGraph& graph);

  // None for a name that the signature lacks, so that overloads can share a rule.
  const Argument& Raw(std::string_view name) const;
  bool Has(std::string_view name) const;
  bool IsTensor(std::string_view name) const { return graph_.ValueOf(Raw(name)).kind == Fake::Kind::kTensor; }
  FakeTensor Tensor(std::string_view name) const { return Tensor(Raw(name)); }
  FakeTensor Tensor(const Argument& argument) const;
  Number Scalar(std::string_view name) const;
  Number Scalar(std::string_view name, int64_t otherwise) const {
    return Has(name) ? Scalar(name) : Number{.whole = otherwise};
  }
  double Real(std::string_view name) const;
  double Real(std::string_view name, double otherwise) const { return Has(name) ? Real(name) : otherwise; }
  bool Flag(std::string_view name) const { return Real(name, 0) != 0; }
  Expr Int(std::string_view name) const;
  // A lone integer is a list of one.
  Exprs Ints(std::string_view name) const;
  Exprs Sizes(std::string_view name) const;
  int64_t Fixed(std::string_view name) const { return shapes().Fix(Int(name)); }
  Dims FixedList(std::string_view name) const;
  int64_t Dim(std::string_view name, int64_t rank) const { return WrapDim(Fixed(name), rank); }
  // Sorted, and all of them if the list is None or empty.
  Dims ReducedDims(std::string_view name, int64_t rank) const;

  template <typename T>
  T Get(std::string_view name, T otherwise) const {
    if (!Has(name)) return otherwise;
    const Literal literal = ParseLiteral(Raw(name).text);
    if (!std::holds_alternative<T>(literal)) throw Unsupported("its " + std::string(name) + " is of an unusual kind");
    return std::get<T>(literal);
  }

  // "add" for add.Tensor.
  const std::string& op() const { return op_; }
  const Node& node() const { return node_; }
  const Signature& signature() const { return signature_; }
  const TypedGraph& graph() const { return graph_; }
  Shapes& shapes() const { return graph_.shapes(); }

  // A result with a dense storage of its own.
  FakeTensor New(DType dtype, Device device, const Exprs& sizes, const Dims& order) const;
  FakeTensor New(DType dtype, Device device, const Exprs& sizes) const;
  // Eager refuses to fill a tensor with a finite number that is too large for its floats.
  void RequireFits(std::string_view name, DType dtype) const;
  void ExpectEqual(const Expr& left, const Expr& right, const char* what) const;

 private:
  const Node& node_;
  const Signature& signature_;
  const TypedGraph& graph_;
  std::string op_;
  std::vector<const Argument*> bound_;
};

bool IsNone(const Argument& argument);
// For what LibTorch is better left to do, or to refuse in its own words.
void Require(bool condition, const char* otherwise);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_FAKE_CALL_H_
