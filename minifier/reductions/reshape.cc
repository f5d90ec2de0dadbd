#include "minifier/reductions/reshape.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "minifier/case/values.h"
#include "support/document.h"

namespace matchstick {
namespace {

Tensor Permuted(const Tensor& tensor, const Sizes& order) {
  Tensor permuted = tensor;
  for (size_t i = 0; i < order.size(); ++i) {
    permuted.sizes[i] = tensor.sizes[order[i]];
    permuted.strides[i] = tensor.strides[order[i]];
  }
  return permuted;
}

// The fill of a new storage that holds the elements of `view` in row-major order.
std::optional<Fill> Gather(const Storage& storage, const Tensor& view, const Path& data) {
  Fill fill = storage.fill;
  const bool exact = fill.kind == Fill::Kind::kLiteral || fill.kind == Fill::Kind::kRecorded;
  if (!exact && fill.spots.empty()) return fill;
  const int64_t count = CountElements(view.sizes);
  if (count > (exact ? kMaxLiteralElements : kMaxReadElements)) return std::nullopt;
  const std::vector<int64_t> positions = Positions(view);
  if (!exact) {
    fill.spots.clear();
    for (int64_t i = 0; i < count; ++i) {
      if (storage.fill.spots.contains(positions[i])) fill.spots[i] = storage.fill.spots.at(positions[i]);
    }
    return fill;
  }
  const std::optional<std::vector<std::string>> elements = ReadElements(storage, data);
  if (!elements || Extent(view) > std::ssize(*elements)) return std::nullopt;
  fill = {.kind = Fill::Kind::kLiteral};
  for (const int64_t position : positions) fill.elements.push_back((*elements)[position]);
  return fill;
}

}  // namespace

void Repack(Case& subject, Tensor& tensor, const Sizes& order, const Path& data) {
  const Storage& storage = subject.storages.at(tensor.storage);
  if (tensor.dtype != storage.dtype) return;
  std::optional<Fill> fill = Gather(storage, Permuted(tensor, order), data);
  if (!fill) return;
  // The name follows from the view, so a tensor that is passed twice is still one tensor.
  tensor.storage = Digest(absl::StrCat(tensor.storage, "|", tensor.offset, "|", absl::StrJoin(tensor.sizes, ","), "|",
                                       absl::StrJoin(tensor.strides, ","), "|", absl::StrJoin(order, ",")));
  subject.storages[tensor.storage] = {storage.dtype, storage.device, CountElements(tensor.sizes), *std::move(fill)};
  tensor.strides = DenseStrides(tensor.sizes, order);
  tensor.offset = 0;
}

void Crop(Case& subject, Tensor& tensor, const Sizes& sizes, bool from_end, bool shared, const Path& data) {
  if (sizes == tensor.sizes) return;
  const bool whole = !shared && Covers(tensor, subject.storages.at(tensor.storage));
  const std::optional<Sizes> order = DenseOrder(tensor);
  for (size_t dim = 0; from_end && dim < sizes.size(); ++dim) {
    tensor.offset += (tensor.sizes[dim] - sizes[dim]) * tensor.strides[dim];
  }
  tensor.sizes = sizes;
  if (whole) Repack(subject, tensor, *order, data);
}

}  // namespace matchstick
