// Large CPU buffers, kept for the next one that needs them. The C library hands such blocks back to the system, and a
// fused kernel then spends longer on page faults than on its work.
#ifndef MATCHSTICK_COMPILER_RUNTIME_POOL_H_
#define MATCHSTICK_COMPILER_RUNTIME_POOL_H_

#include <c10/core/Storage.h>

#include <cstddef>

namespace matchstick::compiler {

// It holds at most a quarter more than was ever in use at once, and never more than 1 GiB idle.
c10::Storage PooledStorage(size_t bytes);

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_POOL_H_
