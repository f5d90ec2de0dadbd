// Depthwise convolutions with large windows. A kernel would load each tap anew for every pixel.
#include "compiler/routines/matrices.h"

namespace matchstick::compiler {

void ConvolveApart(const RoutineCall& call) {
  const Array &images = call.arrays[0], &taps = call.arrays[1], &result = call.arrays[3];
  const int64_t batch = result.sizes[0], height = result.sizes[1], width = result.sizes[2], channels = result.sizes[3];
  const int64_t line = images.sizes[2] * channels;
  const Blocks& blocks = ChooseBlocks();
  const auto work = [&](int64_t item, float* const* /*buffers*/) {
    const int64_t first = item / height * images.sizes[1] + item % height * static_cast<int64_t>(call.numbers[0]);
    blocks.convolve_line({.image = static_cast<const float*>(images.data) + first * line,
                          .line_stride = line,
                          .window_stride = static_cast<int64_t>(call.numbers[1]) * channels,
                          .taps = static_cast<const float*>(taps.data),
                          .height = taps.sizes[1],
                          .width = taps.sizes[2],
                          .bias = static_cast<const float*>(call.arrays[2].data)},
                         {static_cast<float*>(result.data) + item * width * channels, width, channels, channels});
  };
  const int64_t multiplications = batch * height * width * channels * taps.sizes[1] * taps.sizes[2];
  ShareItems(call.workers, WorkersFor(call.workers, multiplications), batch * height, {0}, work);
}

}  // namespace matchstick::compiler
