// PyTorch's dtypes: their names, numbers and formats.
#ifndef MATCHSTICK_IR_DTYPE_H_
#define MATCHSTICK_IR_DTYPE_H_

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>

namespace matchstick {

struct Dtype {
  enum class Kind { kBool, kSigned, kUnsigned, kFloat, kComplex, kOpaque };

  bool integral() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }
  bool inexact() const { return kind == Kind::kFloat || kind == Kind::kComplex; }

  std::string_view name;  // Without "torch.".
  int number;             // Its c10::ScalarType.
  Kind kind;
  int bytes;
  int mantissa_bits = 0;
  int exponent_bias = 0;
};

// The commonest come first. The last row stands for every other dtype, whose values can be kept but not read.
inline constexpr auto kDtypes = std::to_array<Dtype>({
    {"float32", 6, Dtype::Kind::kFloat, 4, 23, 127},
    {"int64", 4, Dtype::Kind::kSigned, 8},
    {"bool", 11, Dtype::Kind::kBool, 1},
    {"bfloat16", 15, Dtype::Kind::kFloat, 2, 7, 127},
    {"float16", 5, Dtype::Kind::kFloat, 2, 10, 15},
    {"float64", 7, Dtype::Kind::kFloat, 8, 52, 1023},
    {"int8", 1, Dtype::Kind::kSigned, 1},
    {"int16", 2, Dtype::Kind::kSigned, 2},
    {"int32", 3, Dtype::Kind::kSigned, 4},
    {"uint8", 0, Dtype::Kind::kUnsigned, 1},
    {"uint16", 27, Dtype::Kind::kUnsigned, 2},
    {"uint32", 28, Dtype::Kind::kUnsigned, 4},
    {"uint64", 29, Dtype::Kind::kUnsigned, 8},
    {"float8_e4m3fn", 24, Dtype::Kind::kFloat, 1, 3, 7},
    {"float8_e4m3fnuz", 26, Dtype::Kind::kFloat, 1, 3, 8},
    {"float8_e5m2", 23, Dtype::Kind::kFloat, 1, 2, 15},
    {"float8_e5m2fnuz", 25, Dtype::Kind::kFloat, 1, 2, 16},
    {"complex64", 9, Dtype::Kind::kComplex, 8, 23, 127},
    {"complex128", 10, Dtype::Kind::kComplex, 16, 52, 1023},
    {"", -1, Dtype::Kind::kOpaque, 1},
});

inline const Dtype& FindDtype(std::string_view name) {
  return *std::ranges::find(kDtypes.begin(), kDtypes.end() - 1, name, &Dtype::name);
}

inline const Dtype& FindDtype(int number) {
  return *std::ranges::find(kDtypes.begin(), kDtypes.end() - 1, number, &Dtype::number);
}

// The shortest text that reads back to the float or double, in Python and C++ alike. Or "inf" or "nan", with its sign.
std::string RealText(auto real) {
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), real).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace matchstick

#endif  // MATCHSTICK_IR_DTYPE_H_
