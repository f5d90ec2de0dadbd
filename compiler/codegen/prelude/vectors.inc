// Vectors, in the notation that GCC and Clang share. A vector of bools is one of i32, each -1 or 0. Where a function
// takes `n`, only the first n lanes are in memory.

template <class T, int N> struct VectorOf { typedef T Type __attribute__((vector_size(sizeof(T) * N))); };
template <class T, int N> using Vector = typename VectorOf<T, N>::Type;
template <class V> using Lane = decltype(+V{}[0]);
template <class V> constexpr int kLanes = sizeof(V) / sizeof(V{}[0]);
template <class T, class V> using Like = Vector<T, kLanes<V>>;

template <class V> INLINE V splat(Lane<V> x) { return x - V{}; }
template <class To, class V> INLINE To convert(V x) { return __builtin_convertvector(x, To); }
template <class V> INLINE Like<i32, V> mask(V compared) { return convert<Like<i32, V>>(compared); }

template <class V> INLINE V select(Like<i32, V> condition, V a, V b) { return convert<decltype(a < b)>(condition) != 0 ? a : b; }

template <class V> INLINE V lane_numbers() {
  static constexpr Lane<V> kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  V numbers;
  __builtin_memcpy(&numbers, kNumbers, sizeof numbers);
  return numbers;
}

template <class V> INLINE V first_lanes(int n, V x, V otherwise) { return lane_numbers<decltype(x < x)>() < n ? x : otherwise; }

template <class V> INLINE V load_bits(const void* from, int n) {
  V x = {};
#ifdef __AVX512BW__
  if (!__builtin_constant_p(n)) {
    const u64 bytes = __builtin_ia32_bzhi_di(~0ull, n * sizeof x[0]);
    asm("vmovdqu8 %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*static_cast<const char(*)[sizeof x]>(from)), "Yk"(bytes));
    return x;
  }
#endif
  if (__builtin_expect(n == kLanes<V>, 1)) {
    __builtin_memcpy(&x, from, sizeof x);
    return x;
  }
  V part = {};
#ifdef __AVX2__
  if constexpr (sizeof x >= 16 && sizeof x <= 32 && sizeof x[0] >= 4) {
    const auto wanted = lane_numbers<decltype(x < x)>() < n;
    asm("vmaskmovps %1, %2, %0" : "=x"(part) : "m"(*static_cast<const char(*)[sizeof x]>(from)), "x"(wanted));
    return part;
  }
#endif
  for (int lane = 0; lane < n; ++lane) __builtin_memcpy(reinterpret_cast<char*>(&part) + lane * sizeof x[0], static_cast<const char*>(from) + lane * sizeof x[0], sizeof x[0]);
  return part;
}

template <class V> INLINE void store_bits(void* to, V x, int n) {
#ifdef __AVX512BW__
  if (!__builtin_constant_p(n)) {
    const u64 bytes = __builtin_ia32_bzhi_di(~0ull, n * sizeof x[0]);
    asm("vmovdqu8 %1, %0%{%2%}" : "+m"(*static_cast<char(*)[sizeof x]>(to)) : "v"(x), "Yk"(bytes));
    return;
  }
#endif
  if (__builtin_expect(n == kLanes<V>, 1)) {
    __builtin_memcpy(to, &x, sizeof x);
    return;
  }
  V part = x;
  for (int lane = 0; lane < n; ++lane) __builtin_memcpy(static_cast<char*>(to) + lane * sizeof x[0], reinterpret_cast<char*>(&part) + lane * sizeof x[0], sizeof x[0]);
}

// GCC converts lane by lane unless the width changes by a factor of two.
template <class V, class Bytes> INLINE V widen_bytes(Bytes x) { return convert<V>(convert<Like<i16, V>>(x)); }
template <class V> INLINE Like<u8, V> narrow_to_bytes(V x) { return convert<Like<u8, V>>(convert<Like<i16, V>>(x)); }

template <class V> INLINE V from_f16_lanes(Like<u16, V> half) {
  V x = {};
#ifdef __F16C__
  asm("vcvtph2ps %1, %0" : "=v"(x) : "v"(half));
#else
  for (int lane = 0; lane < kLanes<V>; ++lane) x[lane] = from_f16_bits(half[lane]);
#endif
  return x;
}

template <class V> INLINE Like<u16, V> to_f16_lanes(V x) {
  Like<u16, V> half = {};
#ifdef __F16C__
  asm("vcvtps2ph $0, %1, %0" : "=v"(half) : "v"(x));
#else
  for (int lane = 0; lane < kLanes<V>; ++lane) half[lane] = to_f16_bits(x[lane]);
#endif
  return half;
}

// GCC would widen in two halves.
template <class V> INLINE V from_bf16_lanes(Like<u16, V> half) {
  Like<u32, V> bits;
#ifdef __AVX2__
  asm("vpmovzxwd %1, %0" : "=v"(bits) : "v"(half));
#else
  bits = convert<Like<u32, V>>(half);
#endif
  return V(bits << 16);
}

template <class V> INLINE V round_f16(V x) { return from_f16_lanes<V>(to_f16_lanes(x)); }
template <class V> INLINE V round_bf16(V x) {
  const auto bits = Like<u32, V>(x);
  return x != x ? splat<V>(not_a_number()) : V((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000u);
}

template <class V> INLINE V load(const Lane<V>* from, int n = kLanes<V>) { return load_bits<V>(from, n); }
template <class V> INLINE V load(const i8* from, int n = kLanes<V>) { return widen_bytes<V>(load_bits<Like<i8, V>>(from, n)); }
template <class V> INLINE V load(const u8* from, int n = kLanes<V>) { return widen_bytes<V>(load_bits<Like<u8, V>>(from, n)); }
template <class V> INLINE V load(const i16* from, int n = kLanes<V>) { return convert<V>(load_bits<Like<i16, V>>(from, n)); }
template <class V> INLINE V load(const flag* from, int n = kLanes<V>) { return load<V>(&from->bits, n) != 0; }
template <class V> INLINE V load(const f16* from, int n = kLanes<V>) { return from_f16_lanes<V>(load_bits<Like<u16, V>>(from, n)); }
template <class V> INLINE V load(const bf16* from, int n = kLanes<V>) { return from_bf16_lanes<V>(load_bits<Like<u16, V>>(from, n)); }

template <class V> INLINE void store(Lane<V>* to, V x, int n = kLanes<V>) { store_bits(to, x, n); }
template <class V> INLINE void store(i8* to, V x, int n = kLanes<V>) { store_bits(to, narrow_to_bytes(x), n); }
template <class V> INLINE void store(u8* to, V x, int n = kLanes<V>) { store_bits(to, narrow_to_bytes(x), n); }
template <class V> INLINE void store(i16* to, V x, int n = kLanes<V>) { store_bits(to, convert<Like<i16, V>>(x), n); }
template <class V> INLINE void store(flag* to, V x, int n = kLanes<V>) { store_bits(to, narrow_to_bytes(x & 1), n); }
template <class V> INLINE void store(f16* to, V x, int n = kLanes<V>) { store_bits(to, to_f16_lanes(x), n); }
template <class V> INLINE void store(bf16* to, V x, int n = kLanes<V>) { store_bits(to, convert<Like<u16, V>>(Like<u32, V>(x) >> 16), n); }

// These two name each lane by a constant, or the vector would have to live in memory.
template <class Part, int kFirst, class V, class... Lanes> INLINE Part lanes_from(V x, Lanes... lanes) {
  if constexpr (sizeof...(lanes) == kLanes<Part>) return Part{lanes...};
  else return lanes_from<Part, kFirst + 1>(x, lanes..., x[kFirst]);
}

template <class V, class T, class... Lanes> INLINE V load_every(const T* from, Index stride, Lanes... lanes) {
  if constexpr (sizeof...(lanes) == kLanes<V>) return V{lanes...};
  else return load_every<V>(from + stride, stride, lanes..., read(*from));
}

template <class V, class T> INLINE V load_strided(const T* from, Index stride, int n = kLanes<V>) {
  if (__builtin_expect(n == kLanes<V>, 1)) return load_every<V>(from, stride);
  V part = {};
  for (int lane = 0; lane < n; ++lane) part[lane] = read(from[lane * stride]);
  return part;
}

// Combines the lanes of an accumulator, in pairs.
template <class Accumulator, class V> INLINE Lane<V> fold_lanes(V x) {
  if constexpr (kLanes<V> == 2) {
    return Accumulator::combine(+x[0], +x[1]);
  } else {
    using Half = Vector<Lane<V>, kLanes<V> / 2>;
    return fold_lanes<Accumulator>(Accumulator::combine(lanes_from<Half, 0>(x), lanes_from<Half, kLanes<Half>>(x)));
  }
}
template <class Accumulator> INLINE auto fold(const Accumulator& lanes) { return fold_lanes<Accumulator>(lanes.result()); }

// The values that one walk along a long row keeps for the next.
template <class V> struct Row {
  INLINE explicit Row(Index count) : memory(__builtin_malloc((count + 1) * sizeof(V))) {}
  INLINE ~Row() { __builtin_free(memory); }
  INLINE V& operator[](Index step) const { return reinterpret_cast<V*>((u64(memory) + sizeof(V) - 1) & -sizeof(V))[step]; }
  void* const memory;
};

#ifdef __AVX__
#define VECTOR_UNARY(name, single, twice)                                      \
  template <class V> INLINE V name(V x) {                                       \
    V result;                                                                   \
    if constexpr (sizeof x[0] == 4) asm(single " %1, %0" : "=v"(result) : "v"(x)); \
    if constexpr (sizeof x[0] == 8) asm(twice " %1, %0" : "=v"(result) : "v"(x));  \
    return result;                                                              \
  }
#ifdef __AVX512VL__
#define VECTOR_ROUNDING(name, mode) VECTOR_UNARY(name, "vrndscaleps $" #mode ",", "vrndscalepd $" #mode ",")
#else
#define VECTOR_ROUNDING(name, mode) VECTOR_UNARY(name, "vroundps $" #mode ",", "vroundpd $" #mode ",")
#endif
VECTOR_UNARY(sqrt, "vsqrtps", "vsqrtpd")
VECTOR_ROUNDING(rint, 8) VECTOR_ROUNDING(floor, 9) VECTOR_ROUNDING(ceil, 10) VECTOR_ROUNDING(trunc, 11)
#endif

// The rest is for f32. Kernels are built without contraction, so this is the only place where an FMA is made.
template <class V> INLINE V multiply_add(V a, V b, V c) {
#ifdef __FMA__
  asm("vfmadd213ps %2, %1, %0" : "+v"(a) : "v"(b), "v"(c));
  return a;
#else
  return a * b + c;
#endif
}

// The highest power's coefficient comes first.
template <class V, class... Rest> INLINE V polynomial(V x, f32 first, Rest... rest) {
  V sum = splat<V>(first);
  ((sum = multiply_add(sum, x, splat<V>(rest))), ...);
  return sum;
}

// e^x is 2^n e^r with |r| at most ln(2) / 2. The coefficients here and below are minimax fits of the relative error.
template <class V> INLINE V exp(V x) {
  const auto vanishes = x < -103.9f;  // And is kept from underflowing, which some processors take long over.
  x = vanishes ? V{} : (x > 89.0f ? splat<V>(89.0f) : x);
  const V n = multiply_add(x, splat<V>(1.44269504f), splat<V>(0x1.8p23f)) - 0x1.8p23f;
  const V r = multiply_add(n, splat<V>(-1.42860682e-6f), multiply_add(n, splat<V>(-0.693145752f), x));
  V result = polynomial(r, 0.00138146023f, 0.00836871471f, 0.041668389f, 0.166665211f, 0.49999994f, 1.0f, 1.0f);
#ifdef __AVX512VL__
  asm("vscalefps %1, %0, %0" : "+v"(result) : "v"(n));
#else
  const auto whole = convert<Like<i32, V>>(n);
  result = result * V(((whole >> 1) + 127) << 23) * V((whole - (whole >> 1) + 127) << 23);
#endif
  return vanishes ? V{} : result;
}

// For an odd function that is 1 from `end` on.
template <class V> INLINE V saturated(V x, f32 end, V inside) {
  inside = inside > 1.0f ? splat<V>(1) : (inside < -1.0f ? splat<V>(-1) : inside);
  return x >= end ? splat<V>(1) : (x <= -end ? splat<V>(-1) : inside);
}

template <class V> INLINE V tanh(V x) {
  const V u = x * x;
  return saturated(x, 9.0f, x * polynomial(u, 1.33547386e-08f, 2.06091427e-05f, 0.00349559193f, 0.133810282f, 1.0f) /
                                polynomial(u, 7.77659125e-07f, 0.000328564085f, 0.025876997f, 0.467143446f, 1.0f));
}

template <class V> INLINE V erf(V x) {
  const V u = x * x;
  return saturated(x, 3.92f, x * polynomial(u, 2.05009155e-06f, 0.000284883252f, 0.00376562378f, 0.0527487472f, 0.190406576f, 1.12837911f) /
                                 polynomial(u, 3.80917882e-05f, 0.00116253784f, 0.0149692306f, 0.114109166f, 0.502076149f, 1.0f));
}
