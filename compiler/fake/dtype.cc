#include "compiler/fake/dtype.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace matchstick::compiler {
namespace {

enum Category { kBoolean, kInteger, kFloating, kComplex };

struct DTypeRow {
  DType dtype;
  std::string_view name;
  int size;
  Category category;
};

constexpr auto kDTypes = std::to_array<DTypeRow>({
    {DType::kFloat32, "float32", 4, kFloating},
    {DType::kInt64, "int64", 8, kInteger},
    {DType::kBool, "bool", 1, kBoolean},
    {DType::kUInt8, "uint8", 1, kInteger},
    {DType::kInt8, "int8", 1, kInteger},
    {DType::kInt16, "int16", 2, kInteger},
    {DType::kInt32, "int32", 4, kInteger},
    {DType::kFloat16, "float16", 2, kFloating},
    {DType::kBFloat16, "bfloat16", 2, kFloating},
    {DType::kFloat64, "float64", 8, kFloating},
    {DType::kComplex64, "complex64", 8, kComplex},
    {DType::kComplex128, "complex128", 16, kComplex},
    {DType::kUnknown, "", 0, kComplex},
});

const DTypeRow& RowOf(DType dtype) {
  return *std::find_if(kDTypes.begin(), kDTypes.end() - 1, [&](const DTypeRow& row) { return row.dtype == dtype; });
}

}  // namespace

std::string Name(DType dtype) {
  return RowOf(dtype).name.empty() ? absl::StrCat("dtype", static_cast<int>(dtype)) : std::string(RowOf(dtype).name);
}

DType DTypeNamed(std::string_view name) {
  return std::find_if(kDTypes.begin(), kDTypes.end() - 1, [&](const DTypeRow& row) { return row.name == name; })->dtype;
}

bool IsLowered(DType dtype) { return RowOf(dtype).category != kComplex; }
int ItemSize(DType dtype) { return RowOf(dtype).size; }
bool IsFloating(DType dtype) { return RowOf(dtype).category == kFloating; }
bool IsInteger(DType dtype) { return RowOf(dtype).category == kInteger; }
bool CanCast(DType from, DType to) { return RowOf(from).category <= RowOf(to).category; }

bool Holds(DType integer, int64_t value) {
  if (integer == DType::kInt64) return true;
  const int64_t count = int64_t{1} << (8 * ItemSize(integer));
  return integer == DType::kUInt8 ? value >= 0 && value < count : value >= -count / 2 && value < count / 2;
}

DType Widened(DType dtype) {
  if (dtype == DType::kBool || ItemSize(dtype) >= 4) return dtype;
  return IsFloating(dtype) ? DType::kFloat32 : DType::kInt32;
}

DType Promote(DType left, DType right) {
  const DTypeRow& a = RowOf(left);
  const DTypeRow& b = RowOf(right);
  if (a.category != b.category) return a.category > b.category ? left : right;
  if (left == right || a.size != b.size) return a.size > b.size ? left : right;
  return a.category == kFloating ? DType::kFloat32 : DType::kInt16;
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
