// What the scalar functions need on a CPU. No header is included, since reading one takes longer than a kernel does.

#define INLINE inline __attribute__((always_inline))

using Index = long long;
using Errors = long long*;  // What went wrong, and for a bad index its value and the size.

INLINE void report_bad_index(Errors errors, int error, Index index, Index size) { errors[0] = error, errors[1] = index, errors[2] = size; }
INLINE void report_division_by_zero(Errors errors) { errors[0] = 2; }
INLINE void report_no_memory(Errors errors) { errors[0] = 3; }

INLINE float as_f32(unsigned bits) { return __builtin_bit_cast(float, bits); }
INLINE unsigned as_u32(float x) { return __builtin_bit_cast(unsigned, x); }

inline float from_f16_bits(unsigned short half) {
  const unsigned rest = half & 0x7fffu;
  const float normal = as_f32((rest << 13) + (rest >= 0x7c00 ? 0x70000000 : 0x38000000));
  return as_f32(as_u32(rest < 0x400 ? float(rest) * 0x1p-24f : normal) | (half & 0x8000u) << 16);
}

inline unsigned short to_f16_bits(float x) {
  const unsigned sign = as_u32(x) >> 16 & 0x8000;
  const unsigned rest = as_u32(x) & 0x7fffffff;
  if (rest >= 0x47800000) return sign | (rest > 0x7f800000 ? 0x7e00 : 0x7c00);
  // Beside 0.5, a float's last bit is worth that of a subnormal half.
  if (rest < 0x38800000) return sign | (as_u32(as_f32(rest) + 0.5f) - as_u32(0.5f));
  return sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
}

#define UNARY(name)                                         \
  INLINE float name(float x) { return __builtin_##name##f(x); } \
  INLINE double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                    \
  INLINE float name(float x, float y) { return __builtin_##name##f(x, y); } \
  INLINE double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sqrt) UNARY(erf) UNARY(erfc)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh)
UNARY(acosh) UNARY(atanh) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(copysign)
