#include "compiler/driver/replaying.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// Of the ops that LibTorch runs, those that only queue work. Any other might wait for the GPU, which ends a recording.
bool OnlyQueues(const Node& node) {
  static const auto& ops = *new NodeSet(absl::StrSplit(
      "mm bmm addmm baddbmm _addmm_activation _scaled_mm convolution convolution_backward cudnn_batch_norm "
      "cudnn_batch_norm_backward _scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_backward "
      "_scaled_dot_product_efficient_attention _scaled_dot_product_efficient_attention_backward "
      "_scaled_dot_product_cudnn_attention _scaled_dot_product_cudnn_attention_backward _fused_rms_norm "
      "_fused_rms_norm_backward native_dropout bernoulli rand randn rand_like randn_like randint uniform "
      "normal_functional "
      "cumsum cumprod sort topk max_pool2d_with_indices max_pool2d_with_indices_backward avg_pool2d "
      "avg_pool2d_backward",
      ' '));
  return node.target.starts_with(kAten) && ops.contains(OpName(node));
}

}  // namespace

std::string WhyNotReplayed(const TypedGraph& graph) {
  std::optional<Device> device;
  for (size_t position = 0; position < graph.size(); ++position) {
    const Node& node = graph.node(position);
    const Facts& facts = graph.facts(position);
    const bool is_input = node.kind == Node::Kind::kInput;
    const auto fault = [&](const std::string& what) {
      return absl::StrCat(is_input ? "its input " + node.name : OpAt(facts.op, node.source), " ", what);
    };
    if (facts.opaque && (facts.effects.host >= 0 || !OnlyQueues(node))) return fault("may wait for the GPU");
    if (is_input && facts.value.kind != Fake::Kind::kTensor && facts.value.kind != Fake::Kind::kInt)
      return fault("is neither a tensor nor an integer");
    // What an op yields beside its tensors, such as the seed of attention, is the op's own business.
    if (facts.value.kind != Fake::Kind::kTensor || node.target == "operator.getitem") continue;
    const Device own = facts.value.tensor.device;
    if (own.kind != Device::Kind::kCuda || own != device.value_or(own)) return fault("is on " + Name(own));
    device = own;
  }
  return device ? "" : "it has no tensor on a GPU";
}

}  // namespace matchstick::compiler
