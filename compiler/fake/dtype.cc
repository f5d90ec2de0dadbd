#include "compiler/fake/dtype.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ir/dtype.h"

namespace matchstick::compiler {
namespace {

enum Category { kBoolean, kInteger, kFloating, kNotLowered };

const Dtype& RowOf(DType dtype) { return FindDtype(static_cast<int>(dtype)); }

// Kernels have no type for the float8s and the wider unsigned integers, which PyTorch numbers after bfloat16.
Category CategoryOf(DType dtype) {
  const Dtype& row = RowOf(dtype);
  if (dtype > DType::kBFloat16 || row.kind >= Dtype::Kind::kComplex) return kNotLowered;
  return row.inexact() ? kFloating : (row.integral() ? kInteger : kBoolean);
}

}  // namespace

std::string Name(DType dtype) {
  return RowOf(dtype).name.empty() ? absl::StrCat("dtype", static_cast<int>(dtype)) : std::string(RowOf(dtype).name);
}

DType DTypeNamed(std::string_view name) { return static_cast<DType>(FindDtype(name).number); }
bool IsLowered(DType dtype) { return CategoryOf(dtype) != kNotLowered; }
int ItemSize(DType dtype) { return RowOf(dtype).bytes; }
bool IsFloating(DType dtype) { return CategoryOf(dtype) == kFloating; }
bool IsInteger(DType dtype) { return CategoryOf(dtype) == kInteger; }
bool CanCast(DType from, DType to) { return CategoryOf(from) <= CategoryOf(to); }

bool Holds(DType integer, int64_t value) {
  if (integer == DType::kInt64) return true;
  const int64_t count = int64_t{1} << (8 * ItemSize(integer));
  return integer == DType::kUInt8 ? value >= 0 && value < count : value >= -count / 2 && value < count / 2;
}

double Largest(DType dtype) {
  return std::ldexp(2 - std::ldexp(1.0, -RowOf(dtype).mantissa_bits), RowOf(dtype).exponent_bias);
}

DType Widened(DType dtype) {
  if (dtype == DType::kBool || ItemSize(dtype) >= 4) return dtype;
  return IsFloating(dtype) ? DType::kFloat32 : DType::kInt32;
}

DType Promote(DType left, DType right) {
  if (CategoryOf(left) != CategoryOf(right)) return CanCast(left, right) ? right : left;
  if (left == right || ItemSize(left) != ItemSize(right)) return ItemSize(left) > ItemSize(right) ? left : right;
  return IsFloating(left) ? DType::kFloat32 : DType::kInt16;
}

std::string Name(const Device& device) {
  if (device.kind != Device::Kind::kCuda) return device.kind == Device::Kind::kCpu ? "cpu" : "another device";
  return absl::StrCat("cuda:", device.index);
}

Device DeviceNamed(std::string_view name) {
  int index = 0;
  if (name == "cpu") return {};
  if (name.starts_with("cuda:") && absl::SimpleAtoi(std::string(name.substr(5)), &index))
    return {Device::Kind::kCuda, index};
  return {Device::Kind::kOther};
}

}  // namespace matchstick::compiler
