// A tensor as a case holds it: a view of a storage, and a recipe for that storage's values.
#ifndef MATCHSTICK_MINIFIER_CASE_TENSOR_H_
#define MATCHSTICK_MINIFIER_CASE_TENSOR_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/strides.h"

namespace matchstick {

using Sizes = std::vector<int64_t>;

struct Fill {
  // From the simplest to the most particular.
  enum class Kind {
    kConstant,  // elements[0] everywhere.
    kCounting,  // 0, 1, 2, ...
    kNormal,    // Seeded, with the deviation `high`.
    kUniform,   // Seeded, in [low, high]; whole numbers for an integer or boolean dtype.
    kLiteral,   // `elements`, in the storage's order.
    kRecorded,  // The bytes of `blob`.
    kSampled,   // Not recorded: `blob` holds only the first elements. Stands for seeded values of their range.
  };

  bool operator==(const Fill&) const = default;

  Kind kind = Kind::kConstant;
  std::vector<std::string> elements;  // As DecodeElement spells them.
  double low = 0;
  double high = 1;
  std::string blob;
  std::map<int64_t, std::string> spots;  // Elements that override a constant or seeded fill, by position.
};

struct Storage {
  bool operator==(const Storage&) const = default;

  std::string dtype = "float32";
  std::string device = "cpu";
  int64_t size = 0;  // In elements of `dtype`.
  Fill fill;
};

struct Tensor {
  bool operator==(const Tensor&) const = default;

  std::string storage;
  std::string dtype = "float32";
  Sizes sizes;
  Sizes strides;
  int64_t offset = 0;
  bool requires_grad = false;
  bool leaf = true;
  bool parameter = false;
  bool negated = false;     // The lazy negation bit.
  bool conjugated = false;  // The lazy conjugation bit.
  bool zero = false;        // A ZeroTensor, which has no memory.
  bool inference = false;
};

int64_t CountElements(const Sizes& sizes);
// The order of the dimensions in memory, if the strides are exactly the dense ones of some order.
std::optional<Sizes> DenseOrder(const Tensor& tensor);
bool IsContiguous(const Tensor& tensor);
// Whether the tensor is a dense view of the whole storage, with the storage's dtype.
bool Covers(const Tensor& tensor, const Storage& storage);
// One past the last position that the tensor reaches.
int64_t Extent(const Tensor& tensor);
// The position in the storage of each element, in row-major order of the tensor.
std::vector<int64_t> Positions(const Tensor& tensor);
// The index of the element at `position`, for a tensor with a dense order.
Sizes IndexOf(const Tensor& tensor, int64_t position);

}  // namespace matchstick

#endif  // MATCHSTICK_MINIFIER_CASE_TENSOR_H_
