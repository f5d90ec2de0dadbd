// The Python that stands in for torch.compile, as EntryPoints gives it.
#include "minifier/emit/emit_script.h"

namespace matchstick {
namespace {

constexpr const char* kExportCall = R"python(def export_call(function, args, strict=False, dynamic=False):
    """Exports a model that makes this call. Plain tensors are its inputs, and the other arguments its attributes."""
    named = {f"argument_{index}": value for index, value in enumerate(args)}
    inputs = {name: value for name, value in named.items() if type(value) is torch.Tensor}

    class Model(torch.nn.Module):
        def forward(self, inputs):
            return function(*[inputs[name] if name in inputs else getattr(self, name) for name in named])

    model, shapes = Model(), {}
    for name, value in named.items():
        if name in inputs:
            marked = range(value.dim()) if dynamic else getattr(value, "_dynamo_weak_dynamic_indices", ())
            shapes[name] = dict.fromkeys(marked, torch.export.Dim.AUTO)
        else:
            setattr(model, name, value)
    return torch.export.export(model, (inputs,), dynamic_shapes=(shapes,), strict=strict), inputs)python";

constexpr const char* kThroughExport = R"python(def through_export(function, **how):
    def call(*args):
        program, inputs = export_call(function, args, **how)
        return program.module()(inputs)

    return function if os.environ.get("TORCH_COMPILE_DISABLE") == "1" else call)python";

constexpr const char* kThroughAotInductor = R"python(def through_aot_inductor(function, options=(), **how):
    def call(*args):
        program, inputs = export_call(function, args, **how)
        package = torch._inductor.aoti_compile_and_package(program, inductor_configs=dict(options))
        return torch._inductor.aoti_load_package(package)(inputs)

    return function if os.environ.get("TORCH_COMPILE_DISABLE") == "1" else call)python";

}  // namespace

const std::vector<Definition>& EntryPoints() {
  static const auto& definitions = *new std::vector<Definition>{
      {.provides = {"export_call"}, .text = kExportCall},
      {.provides = {"through_export"}, .text = kThroughExport, .note = "calls torch.export in place of torch.compile"},
      {.provides = {"through_aot_inductor"},
       .text = kThroughAotInductor,
       .note = "calls AOTInductor in place of torch.compile"}};
  return definitions;
}

}  // namespace matchstick
