// A batch of images as the matrix that makes a convolution a product: a row for each window, which holds its pixels.
// The matrix is never stored. Parts of it are gathered as they are needed.
#ifndef MATCHSTICK_COMPILER_ROUTINES_PATCHES_H_
#define MATCHSTICK_COMPILER_ROUTINES_PATCHES_H_

#include <span>

#include "compiler/routines/matrices.h"

namespace matchstick::compiler {

class Patches {
 public:
  // The images are contiguous, with their channels last. The window's numbers are as Multiply takes them.
  Patches(const Array& images, std::span<const double> window);

  // Without data.
  Matrix Whole() const;
  // The rows of `to` must have room for a vector more. It gives floats, or bfloat16 if the images are that and have an
  // even number of channels. Then `column` and `columns` must be even.
  Matrix Gather(int64_t row, int64_t rows, int64_t column, int64_t columns, float* to, int64_t stride) const;

 private:
  struct Course {
    int64_t length;
    int64_t stride;
    int64_t padding;
    int64_t windows;
  };

  // For neighbouring windows from `first` on: the elements from `begin` of their part of one line of pixels.
  void GatherLine(const Matrix& line, int64_t first, int64_t begin, const Matrix& to) const;

  const bool in_twos_;  // Whether `images_` takes each two bfloat16 for one float.
  Array images_;
  const Blocks& blocks_ = ChooseBlocks();
  Course down_;
  Course across_;
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_ROUTINES_PATCHES_H_
