#include "minifier/case/dtype.h"

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace matchstick {
namespace {

template <typename Number>
Number Load(const char* bytes, size_t size = sizeof(Number)) {
  Number number{};
  std::memcpy(&number, bytes, size);
  return number;
}

std::string ShortestText(auto value) { return std::isnan(value) ? "nan" : RealText(value); }

// Formats of one or two bytes. Those named "fn" have no infinity, and "fnuz" ones spend negative zero on NaN.
float DecodeNarrowFloat(const Dtype& dtype, uint32_t bits) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const uint32_t sign_bit = 1U << (8 * dtype.bytes - 1);
  const uint32_t magnitude = bits & (sign_bit - 1);
  const uint32_t one = 1U << dtype.mantissa_bits;
  const float sign = (bits & sign_bit) != 0 ? -1 : 1;
  const std::string name(dtype.name);
  if (absl::EndsWith(name, "fnuz")) {
    if (bits == sign_bit) return kNan;
  } else if (absl::EndsWith(name, "fn")) {
    if (magnitude == sign_bit - 1) return kNan;
  } else if (magnitude >= sign_bit - one) {
    return magnitude == sign_bit - one ? sign * std::numeric_limits<float>::infinity() : kNan;
  }
  const int exponent = static_cast<int>(magnitude >> dtype.mantissa_bits);
  const auto significand = static_cast<float>(exponent == 0 ? magnitude : one + magnitude % one);
  return sign * std::ldexp(significand, std::max(exponent, 1) - dtype.exponent_bias - dtype.mantissa_bits);
}

}  // namespace

std::string DecodeElement(const Dtype& dtype, const char* bytes) {
  if (dtype.kind == Dtype::Kind::kComplex) {
    const Dtype& part = FindDtype(dtype.bytes == 8 ? "float32" : "float64");
    const std::string imaginary = DecodeElement(part, bytes + part.bytes);
    return absl::StrCat(DecodeElement(part, bytes), imaginary[0] == '-' ? "" : "+", imaginary, "j");
  }
  const auto bits = Load<uint64_t>(bytes, dtype.bytes);
  const int unused = 64 - 8 * dtype.bytes;
  if (dtype.kind == Dtype::Kind::kBool) return bits != 0 ? "True" : "False";
  if (dtype.kind == Dtype::Kind::kSigned) return absl::StrCat(static_cast<int64_t>(bits << unused) >> unused);
  if (dtype.kind != Dtype::Kind::kFloat) return absl::StrCat(bits);
  if (dtype.bytes == 8) return ShortestText(Load<double>(bytes));
  return ShortestText(dtype.bytes == 4 ? Load<float>(bytes) : DecodeNarrowFloat(dtype, bits));
}

double ElementValue(const std::string& element) {
  return element == "True" ? 1 : std::strtod(element.c_str(), nullptr);
}

std::string FloatText(double value) { return ShortestText(value); }

}  // namespace matchstick
