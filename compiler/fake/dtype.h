// Dtypes, devices and type promotion, as PyTorch has them.
#ifndef MATCHSTICK_COMPILER_FAKE_DTYPE_H_
#define MATCHSTICK_COMPILER_FAKE_DTYPE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace matchstick::compiler {

// A dtype's number, as in ir/dtype.h and c10::ScalarType. Only those that are named here are lowered.
enum class DType : int8_t {
  kUnknown = -1,
  kUInt8 = 0,
  kInt8 = 1,
  kInt16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  kFloat16 = 5,
  kFloat32 = 6,
  kFloat64 = 7,
  kBool = 11,
  kBFloat16 = 15,
};

// Without "torch.".
std::string Name(DType dtype);
DType DTypeNamed(std::string_view name);
bool IsLowered(DType dtype);
int ItemSize(DType dtype);
bool IsFloating(DType dtype);
bool IsInteger(DType dtype);
bool Holds(DType integer, int64_t value);
// The largest finite value of a floating dtype.
double Largest(DType dtype);
// What arithmetic on it is done in: float32 for the narrow floats, and int32 for the narrow integers.
DType Widened(DType dtype);
DType Promote(DType left, DType right);
// Whether an op may write such a result into such a tensor.
bool CanCast(DType from, DType to);

struct Device {
  enum class Kind : int8_t { kCpu, kCuda, kOther };

  bool operator==(const Device&) const = default;

  Kind kind = Kind::kCpu;
  int index = -1;
};

std::string Name(const Device& device);
Device DeviceNamed(std::string_view name);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_FAKE_DTYPE_H_
