// What the scalar functions need on a GPU.

#define INLINE __device__ __forceinline__

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);
#endif

enum Errors { errors };

// As in eager on a GPU, a bad index is a device-side assert, and a division by zero is no error.
INLINE void report_bad_index(Errors, int, long long, long long) { __assertfail("index out of range", __FILE__, __LINE__, "a Matchstick kernel", 1); }
INLINE void report_division_by_zero(Errors) {}

INLINE float as_f32(unsigned bits) { return __uint_as_float(bits); }
INLINE unsigned as_u32(float x) { return __float_as_uint(x); }

#ifdef __CUDA_ARCH__
INLINE float from_f16_bits(unsigned short half) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
}

INLINE unsigned short to_f16_bits(float x) {
  unsigned short half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
}
#endif
