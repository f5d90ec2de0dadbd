// Makes inputs ordinary: contiguous, with memory of their own, and without flags.

#include "minifier/reductions/reduction.h"
#include "minifier/reductions/reshape.h"

namespace matchstick {
namespace {

// An empty name stands for every input.
Edit ChangeInput(const std::string& name, const std::function<void(Case&, Tensor&)>& change) {
  return Rewrite([name, change](Case& subject) {
    RewriteInputTensors(subject, [&](const Node& input, Tensor& tensor) {
      if (name.empty() || input.name == name) change(subject, tensor);
    });
  });
}

Edit Repacking(const std::string& name, bool contiguous, const Path& data) {
  return ChangeInput(name, [contiguous, data](Case& subject, Tensor& tensor) {
    Sizes order = PlainOrder(std::ssize(tensor.sizes));
    if (!contiguous) std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return tensor.strides[dim]; });
    const bool plain = InputViews(subject)[tensor.storage].size() == 1 &&
                       Covers(tensor, subject.storages.at(tensor.storage)) && (IsContiguous(tensor) || !contiguous);
    if (!plain) Repack(subject, tensor, order, data);
  });
}

void TrimStorages(Case& subject) {
  for (const auto& [name, views] : InputViews(subject)) {
    Storage& storage = subject.storages.at(name);
    int64_t extent = 0;
    for (const Tensor& view : views)
      extent = std::max(extent, view.dtype == storage.dtype ? Extent(view) : storage.size);
    storage.size = std::min(storage.size, extent);
    std::erase_if(storage.fill.spots, [&](const auto& spot) { return spot.first >= storage.size; });
    if (storage.fill.kind == Fill::Kind::kLiteral) storage.fill.elements.resize(storage.size);
  }
}

}  // namespace

Edits PlainLayouts(const Problem& problem) {
  Edits edits = {Repacking("", /*contiguous=*/true, problem.data)};
  for (const Node* input : Inputs(problem.best.graph)) {
    edits.push_back(Repacking(input->name, /*contiguous=*/true, problem.data));
    edits.push_back(Repacking(input->name, /*contiguous=*/false, problem.data));
    for (bool Tensor::*flag : {&Tensor::parameter, &Tensor::requires_grad, &Tensor::inference, &Tensor::negated,
                               &Tensor::conjugated, &Tensor::zero}) {
      edits.push_back(ChangeInput(input->name, [flag](Case& /*subject*/, Tensor& tensor) { tensor.*flag = false; }));
    }
    edits.push_back(ChangeInput(input->name, [](Case& /*subject*/, Tensor& tensor) { tensor.leaf = true; }));
  }
  edits.push_back(Rewrite(TrimStorages));
  return edits;
}

}  // namespace matchstick
