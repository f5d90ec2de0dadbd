#include "compiler/passes/decomposition.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph.h"

namespace matchstick::compiler {
namespace {

// oneDNN takes longer to start on a product, and builds code for each shape that it meets.
constexpr int64_t kFewestRows = 32;
constexpr int64_t kFewestProducts = 1 << 23;

// On AMD's processors MKL keeps to AVX2, and oneDNN does not.
bool OneDnnIsFaster() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

bool SuitsOneDnn(const Call& call) {
  const bool adds = call.op() == "addmm";
  const FakeTensor left = call.Tensor(adds ? "mat1" : "self");
  const FakeTensor right = call.Tensor("mat2");
  const Expr products = left.numel() * right.sizes[1];
  const auto plain = [&](const FakeTensor& x) { return IsContiguous(x, call.shapes()); };
  if (adds &&
      (call.Tensor("self").sizes != Exprs{right.sizes[1]} || call.Tensor("self").dtype != left.dtype ||
       !plain(call.Tensor("self")) || call.Raw("beta") != Argument::Int(1) || call.Raw("alpha") != Argument::Int(1))) {
    return false;
  }
  return left.dtype == DType::kFloat32 && left.device.kind == Device::Kind::kCpu && products.is_constant() &&
         products.constant() >= kFewestProducts && left.sizes[0].constant() >= kFewestRows && plain(left) &&
         IsDense(right, call.shapes());
}

}  // namespace

TypedGraph ChooseLibraries(const TypedGraph& graph) {
  if (!graph.context().has_onednn || !OneDnnIsFaster()) return graph;
  return Rewrite(graph, [&](Builder& builder, size_t position, const Node& node) -> Argument {
    const Facts& facts = graph.facts(position);
    if (FamilyOf(graph, position) == Family::kLibrary && (OpName(node) == "mm" || OpName(node) == "addmm")) {
      const Parts call(node, FindRule(node.target)->signature, builder);
      if (!graph.context().reads_storage && SuitsOneDnn(call) && graph.IsOn("library:onednn", facts.origin)) {
        const bool adds = call.op() == "addmm";
        const Node linear = {
            .name = node.name,
            .target = "torch.ops.mkldnn._linear_pointwise.default",
            .args = {call[adds ? "mat1" : "self"], call["mat2"]("t"), adds ? call.Raw("self") : Spell({}),
                     Argument::String("none"), Argument::Tuple({}), Argument::String("")}};
        return builder.EmitOpaque(linear, {facts.value}, "");
      }
    }
    return CopyNode(builder, node, facts);
  });
}

}  // namespace matchstick::compiler
