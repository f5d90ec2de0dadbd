// A model of CUDA's blocks, threads, barriers, shared memory and shuffles, under which a kernel's own source runs on
// the CPU. A block's threads are fibers. It aborts where a GPU might hang: on a barrier that some thread never reaches.
#ifndef MATCHSTICK_TESTS_BACKEND_GPU_MODEL_THREADS_H_
#define MATCHSTICK_TESTS_BACKEND_GPU_MODEL_THREADS_H_

#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static

namespace kernels {

constexpr unsigned kWarp = 32;
constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = 32 << 10;

struct Coordinate {
  unsigned x = 0;
};

struct Barrier {
  unsigned waiting = 0;
  unsigned passed = 0;
};

static Coordinate threadIdx, blockIdx, blockDim;
static std::array<ucontext_t, kMostThreads> fibers;
static ucontext_t scheduler;
static Barrier block_barrier;
static std::array<Barrier, kMostThreads / kWarp> warp_barriers;
static std::array<bool, kMostThreads> finished;
static unsigned long progress = 0;
static bool in_fibers = false;

[[noreturn]] inline void Stop(const char* why) {
  std::fprintf(stderr, "%s, in thread %u of block %u\n", why, threadIdx.x, blockIdx.x);
  std::abort();
}

inline void Wait(Barrier& barrier, unsigned members) {
  if (!in_fibers) Stop("a kernel without a fold synchronises");
  ++progress;
  const unsigned turn = barrier.passed;
  if (++barrier.waiting == members) barrier = {0, turn + 1};
  while (barrier.passed == turn) swapcontext(&fibers[threadIdx.x], &scheduler);
}

inline void __syncthreads() { Wait(block_barrier, blockDim.x); }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  // Two sets, so that a lane that runs ahead does not overwrite what another has yet to read.
  static std::array<std::array<T, kMostThreads>, 2> offered;
  if (mask != ~0U) Stop("a shuffle leaves out some lanes");
  Barrier& barrier = warp_barriers[threadIdx.x / kWarp];
  auto& set = offered[barrier.passed % 2];
  set[threadIdx.x] = value;
  Wait(barrier, kWarp);
  return set[threadIdx.x ^ distance];
}

template <typename T>
void atomicAdd(T* address, T value) {
  *address += value;
}

template <typename T>
T atomicCAS(T* address, T expected, T value) {
  T old;
  std::memcpy(&old, address, sizeof old);
  if (old == expected) std::memcpy(address, &value, sizeof value);
  return old;
}

inline void __assertfail(const char* message, const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                         size_t /*width*/) {
  Stop(message);
}
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
// NOLINTEND(bugprone-reserved-identifier)

#ifdef __FLT16_MAX__
inline float from_f16_bits(unsigned short half) { return __builtin_bit_cast(_Float16, half); }
inline unsigned short to_f16_bits(float x) { return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x)); }
#endif

#define MODEL_MATH(name)                                        \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define MODEL_MATH2(name)                                                   \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
// clang-format off
MODEL_MATH(exp) MODEL_MATH(exp2) MODEL_MATH(expm1) MODEL_MATH(log) MODEL_MATH(log2) MODEL_MATH(log10) MODEL_MATH(log1p)
MODEL_MATH(sqrt) MODEL_MATH(erf) MODEL_MATH(erfc) MODEL_MATH(sin) MODEL_MATH(cos) MODEL_MATH(tan) MODEL_MATH(asin)
MODEL_MATH(acos) MODEL_MATH(atan) MODEL_MATH(sinh) MODEL_MATH(cosh) MODEL_MATH(tanh) MODEL_MATH(asinh) MODEL_MATH(acosh)
MODEL_MATH(atanh) MODEL_MATH(floor) MODEL_MATH(ceil) MODEL_MATH(trunc) MODEL_MATH(rint)
MODEL_MATH2(pow) MODEL_MATH2(atan2) MODEL_MATH2(hypot) MODEL_MATH2(fmod) MODEL_MATH2(copysign)

// Odd blocks run their threads backwards, so that a missing barrier shows whichever way it matters.
inline void RunBlock(void (*thread)(void**), void** arguments) {
  // clang-format on
  static std::array<std::array<char, kStackBytes>, kMostThreads> stacks;
  static std::pair<void (*)(void**), void**> job;
  job = {thread, arguments};
  const auto turn_of = [](unsigned i) { return blockIdx.x % 2 == 0 ? i : blockDim.x - 1 - i; };
  for (unsigned i = 0; i < blockDim.x; ++i) {
    threadIdx.x = turn_of(i);
    if (!in_fibers) {
      thread(arguments);
      continue;
    }
    getcontext(&fibers[i]);
    fibers[i].uc_stack = {.ss_sp = stacks[i].data(), .ss_flags = 0, .ss_size = kStackBytes};
    fibers[i].uc_link = &scheduler;
    makecontext(
        &fibers[i],
        [] {
          job.first(job.second);
          finished[threadIdx.x] = true;
          ++progress;
        },
        0);
    finished[i] = false;
  }
  for (bool running = in_fibers; running;) {
    const unsigned long before = progress;
    running = false;
    for (unsigned i = 0; i < blockDim.x; ++i) {
      threadIdx.x = turn_of(i);
      if (!finished[threadIdx.x]) swapcontext(&scheduler, &fibers[threadIdx.x]);
      running |= !finished[threadIdx.x];
    }
    if (running && progress == before) Stop("some threads wait for others that will never come");
  }
}

template <typename... Parameters, size_t... kPositions>
void Unpack(void (*kernel)(Parameters...), void** arguments, std::index_sequence<kPositions...> /*positions*/) {
  kernel(*static_cast<Parameters*>(arguments[kPositions])...);
}

template <typename... Parameters>
void Unpack(void (*kernel)(Parameters...), void** arguments) {
  Unpack(kernel, arguments, std::index_sequence_for<Parameters...>());
}

inline void RunGrid(void (*thread)(void**), bool folds, unsigned blocks, unsigned threads, void** arguments) {
  in_fibers = folds;
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) RunBlock(thread, arguments);
}

}  // namespace kernels

#define MODEL_ENTRY(name, folds)                                                                                      \
  extern "C" void run_##name(unsigned blocks, unsigned threads, void** arguments) {                                   \
    kernels::RunGrid([](void** given) { kernels::Unpack(kernels::name, given); }, folds, blocks, threads, arguments); \
  }

#endif  // MATCHSTICK_TESTS_BACKEND_GPU_MODEL_THREADS_H_
