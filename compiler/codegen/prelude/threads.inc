// What threads do together, and packs: the neighbouring elements that one thread moves in 128-bit accesses.

template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T items[N]; };

// Only the first n elements are in memory. A tail, or a row that starts off the boundary, goes element by element.
template <int N, class T> INLINE Pack<T, N> load(const T* from, int n) {
  if (n == N && u64(from) % alignof(Pack<T, N>) == 0) return *reinterpret_cast<const Pack<T, N>*>(from);
  Pack<T, N> pack;
#pragma unroll
  for (int lane = 0; lane < N; ++lane) pack.items[lane] = lane < n ? from[lane] : T{};
  return pack;
}

template <int N, class T> INLINE void store(T* to, const Pack<T, N>& pack, int n) {
  if (n == N && u64(to) % alignof(Pack<T, N>) == 0) {
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < N; ++lane) {
    if (lane < n) to[lane] = pack.items[lane];
  }
}

// These overflow as in eager, which signed arithmetic may not be counted on to do.
INLINE i32 shift_left(i32 x, i32 by) { return i32(u32(x) << by); }
INLINE i64 shift_left(i64 x, i64 by) { return i64(u64(x) << by); }
INLINE i32 magnitude(i32 x) { return x < 0 ? i32(0 - u32(x)) : x; }
INLINE i64 magnitude(i64 x) { return x < 0 ? i64(0 - u64(x)) : x; }

template <class T> INLINE void add_to(T& element, T x) { atomicAdd(&element, x); }
INLINE void add_to(i64& element, i64 x) { atomicAdd(reinterpret_cast<u64*>(&element), u64(x)); }

// Atomically, for what has no instruction of its own.
template <class Bits, class T, class Change> INLINE void update_as(T& element, Change change) {
  union { Bits bits; T value; } seen, next;
  seen.value = element;
  for (Bits expected = ~seen.bits; seen.bits != expected;) {
    expected = seen.bits;
    next.value = change(seen.value);
    seen.bits = atomicCAS(reinterpret_cast<Bits*>(&element), expected, next.bits);
  }
}
template <class T, class Change> INLINE void update(T& element, Change change) {
  if constexpr (sizeof(T) == 4) update_as<u32>(element, change);
  else update_as<u64>(element, change);
}

// Combines the accumulators of a row's threads, in a fixed order, and gives each the result. A row of more than a warp
// has the block to itself.
template <int kThreads, class Accumulator> INLINE auto fold(const Accumulator& own) {
  auto x = own.result();
#pragma unroll
  for (int distance = (kThreads < 32 ? kThreads : 32) / 2; distance > 0; distance /= 2) {
    x = Accumulator::combine(x, __shfl_xor_sync(0xffffffffu, x, distance));
  }
  if constexpr (kThreads > 32) {
    __shared__ decltype(x) warps[kThreads / 32];
    __syncthreads();  // The fold before this one may still be reading.
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = warps[0];
#pragma unroll
    for (int warp = 1; warp < kThreads / 32; ++warp) x = Accumulator::combine(x, warps[warp]);
  }
  return x;
}
