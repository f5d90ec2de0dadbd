// What kernels of both targets call. The templates serve plain numbers and the CPU's vectors alike.

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// In memory only. In registers these are f32 and bool.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct flag { u8 bits; };

INLINE f32 infinity() { return as_f32(0x7f800000u); }
INLINE f32 not_a_number() { return as_f32(0x7fc00000u); }

// The first two give a NaN if either operand is one.
template <class T> INLINE T maximum(T a, T b) { return (a > b) | (a != a) ? a : b; }
template <class T> INLINE T minimum(T a, T b) { return (a < b) | (a != a) ? a : b; }
template <class T> INLINE T product(T a, T b) { return a * b; }
template <class T> INLINE T magnitude(T x) { return x <= 0 ? 0 - x : x; }
template <class T> INLINE T shift_left(T x, T by) { return x << by; }
template <class T> INLINE T shift_right(T x, T by) { return x >> by; }
template <class T> INLINE T wrap_i8(T x) { return ((x & 255) ^ 128) - 128; }
template <class T> INLINE T wrap_u8(T x) { return x & 255; }
template <class T> INLINE T wrap_i16(T x) { return ((x & 65535) ^ 32768) - 32768; }

template <class A, class B> INLINE auto least(A a, B b) { return a < b ? +a : +b; }
template <class A, class B> INLINE auto greatest(A a, B b) { return a > b ? +a : +b; }
template <class A, class B> INLINE auto floor_div(A a, B b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

// After a failure a kernel goes on with a harmless value.
INLINE i64 checked(i64 index, i64 size, int error, Errors errors) {
  if (u64(index) < u64(size)) return index;
  report_bad_index(errors, error, index, size);
  return 0;
}

// The least integer over -1 would trap.
template <class T> INLINE T divide_checked(T a, T b, Errors errors) {
  if (b == 0) report_division_by_zero(errors);
  return b == 0 ? 0 : (b == -1 ? T(0 - u64(a)) : a / b);
}

template <class T> INLINE T remainder_checked(T a, T b, Errors errors) {
  if (b == 0) report_division_by_zero(errors);
  return b == 0 || b == -1 ? 0 : a % b;
}

template <class T> INLINE T power(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  u64 result = 1;
  for (u64 square = base; exponent != 0; exponent >>= 1, square *= square) result *= exponent & 1 ? square : 1;
  return T(result);
}

// To the nearest, and to even on a tie.
INLINE f32 round_bf16(f32 x) {
  const u32 bits = as_u32(x);
  return x != x ? not_a_number() : as_f32((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000u);
}
INLINE f32 round_f16(f32 x) { return from_f16_bits(to_f16_bits(x)); }

template <class T> INLINE T read(T x) { return x; }
INLINE i32 read(i8 x) { return x; }
INLINE i32 read(u8 x) { return x; }
INLINE i32 read(i16 x) { return x; }
INLINE bool read(flag x) { return x.bits != 0; }
INLINE f32 read(bf16 x) { return as_f32(u32(x.bits) << 16); }
INLINE f32 read(f16 x) { return from_f16_bits(x.bits); }

// The value is one that the element can hold.
template <class T, class U> INLINE void write(T& element, U x) { element = T(x); }
INLINE void write(flag& element, bool x) { element.bits = x; }
INLINE void write(bf16& element, f32 x) { element.bits = u16(as_u32(x) >> 16); }
INLINE void write(f16& element, f32 x) { element.bits = to_f16_bits(x); }

// Accumulators. Each starts from its reduction's identity.
template <class T> struct Sum {
  T total;
  template <class U> static INLINE U combine(U a, U b) { return a + b; }
  INLINE void add(T x) { total += x; }
  INLINE T result() const { return total; }
};

// Adds in blocks of 32, three deep, so that small terms never meet a total that would swallow them.
template <class T> struct LongSum {
  T small, middle = small, large = small, huge = small;
  u32 count = 0;
  template <class U> static INLINE U combine(U a, U b) { return a + b; }
  INLINE void add(T x) {
    small += x;
    if (__builtin_expect(++count % 32 != 0, 1)) return;
    middle += small;
    small = T{};
    if (count % 1024 != 0) return;
    large += middle;
    middle = T{};
    if (count % 32768 != 0) return;
    huge += large;
    large = T{};
  }
  INLINE T result() const { return huge + (large + (middle + small)); }
};

template <class T> struct Product {
  T total;
  template <class U> static INLINE U combine(U a, U b) { return a * b; }
  INLINE void add(T x) { total *= x; }
  INLINE T result() const { return total; }
};

// A NaN is kept apart, which leaves one instruction between one element and the next.
template <class T> struct Maximum {
  T best, odd = T{};
  template <class U> static INLINE U combine(U a, U b) { return maximum(a, b); }
  INLINE void add(T x) { best = x > best ? x : best, odd = x != x ? x : odd; }
  INLINE T result() const { return odd != odd ? odd : best; }
};

template <class T> struct Minimum {
  T best, odd = T{};
  template <class U> static INLINE U combine(U a, U b) { return minimum(a, b); }
  INLINE void add(T x) { best = x < best ? x : best, odd = x != x ? x : odd; }
  INLINE T result() const { return odd != odd ? odd : best; }
};
