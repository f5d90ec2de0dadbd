// The most that this machine can multiply, and read from memory. model_speed.py builds it, with -march=native.
#include <cstdint>

namespace {

#ifdef __AVX512F__
constexpr int kLanes = 16;
#else
constexpr int kLanes = 8;
#endif
using Floats = float __attribute__((vector_size(4 * kLanes), aligned(4)));
constexpr int kChains = 12;
constexpr int kStreams = 6;

template <typename Step>
double Repeat(int threads, int64_t rounds, float factor, float* sink, const Step& step) {
#pragma omp parallel num_threads(threads)
  {
    Floats sums[kChains];
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums[i] = Floats{} + factor * static_cast<float>(i);
    for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
      for (Floats& sum : sums) step(sum);
    }
    Floats total = {};
#pragma GCC unroll 12
    for (const Floats& sum : sums) total += sum;
    for (int lane = 0; lane < kLanes; ++lane) sink[lane] = total[lane];
  }
  return 2.0 * kLanes * kChains * threads * static_cast<double>(rounds);
}

}  // namespace

// These two return the floating-point operations that they did. `factor` is 1, which the C++ compiler must not know.
extern "C" double multiply(int threads, int64_t rounds, float factor, float* sink) {
  return Repeat(threads, rounds, factor, sink, [=](Floats& sum) { sum = sum * factor + factor; });
}

// With AVX-512's own instruction for bfloat16, if there is one. AMX is not tried.
extern "C" double multiply_bfloat16(int threads, int64_t rounds, float factor, float* sink) {
#ifdef __AVX512BF16__
  const Floats pairs = Floats{} + factor;
  return 2 * Repeat(threads, rounds, factor, sink, [=](Floats& sum) {
           asm("vdpbf16ps %1, %1, %0" : "+v"(sum) : "v"(pairs));
         });
#else
  return multiply(threads, rounds, factor, sink);
#endif
}

// Returns the bytes that it read.
extern "C" double stream(int threads, const float* data, int64_t count, float* sink) {
  const int64_t length = count / kLanes / kStreams / threads;
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) {
    const Floats* own = reinterpret_cast<const Floats*>(data) + length * kStreams * thread;
    Floats total = {};
    for (int64_t at = 0; at < length; ++at) {
      Floats part = own[at];
#pragma GCC unroll 8
      for (int i = 1; i < kStreams; ++i) part += own[i * length + at];
      total += part;
    }
    for (int lane = 0; lane < kLanes; ++lane) sink[lane] = total[lane];
  }
  return 4.0 * kLanes * kStreams * threads * static_cast<double>(length);
}
