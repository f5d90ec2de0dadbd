// PyTorch's threads and the pool, as routines borrow them.
#ifndef MATCHSTICK_COMPILER_RUNTIME_WORKERS_H_
#define MATCHSTICK_COMPILER_RUNTIME_WORKERS_H_

#include <ATen/Parallel.h>

#include "compiler/routines/routine.h"
#include "compiler/runtime/pool.h"

namespace matchstick::compiler {

inline Workers TorchWorkers() {
  return {.count = at::in_parallel_region() ? 1 : at::get_num_threads(),
          .run =
              [](int count, const std::function<void(int)>& work) {
                at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
                  for (int64_t worker = begin; worker < end; ++worker) work(static_cast<int>(worker));
                });
              },
          .scratch =
              [held = c10::Storage()](int64_t floats) mutable {
                held = PooledStorage(floats * sizeof(float));
                return static_cast<float*>(held.mutable_data());
              }};
}

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_RUNTIME_WORKERS_H_
