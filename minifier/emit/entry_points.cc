// The Python that stands in for torch.compile, as EntryPoints gives it.
#include <utility>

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
            shapes[name] = getattr(value, "dims", dict.fromkeys(marked, torch.export.Dim.AUTO))
        else:
            setattr(model, name, value)
    return torch.export.export(model, (inputs,), dynamic_shapes=(shapes,), strict=strict)


def built_once(function, build):
    """The first call is the example that `build` gets. What it returns takes the plain tensors of each call."""
    built = []

    def call(*args):
        built[:] = built or [build(args)]
        return built[0]({f"argument_{index}": x for index, x in enumerate(args) if type(x) is torch.Tensor})

    return function if os.environ.get("TORCH_COMPILE_DISABLE") == "1" else call)python";

constexpr const char* kThroughExport = R"python(def through_export(function, decompose=False, reload=False, **how):
    def build(args):
        program = export_call(function, args, **how)
        if decompose is not False:
            program = program.run_decompositions(None if decompose is True else decompose)
        if reload:
            torch.export.save(program, file := io.BytesIO())
            program = torch.export.load(io.BytesIO(file.getvalue()))
        return program.module()

    return built_once(function, build))python";

constexpr const char* kThroughAotInductor = R"python(def through_aot_inductor(function, options=(), **how):
    def build(args):
        program = export_call(function, args, **how)
        package = torch._inductor.aoti_compile_and_package(program, inductor_configs=dict(options))
        return torch._inductor.aoti_load_package(package)

    return built_once(function, build))python";

constexpr const char* kThroughDdp = R"python(def through_ddp(function, bucket_cap_mb=None, **options):
    model = torch.nn.Linear(1, 1)
    model.forward = function
    how = {"process_group": torch.distributed.group.WORLD, "bucket_cap_mb": bucket_cap_mb, "init_sync": False}
    model = torch.nn.parallel.DistributedDataParallel(model, **how)
    model.require_backward_grad_sync = False
    return torch.compile(model, **options))python";

constexpr const char* kThroughAotCompile = R"python(def through_aot_compile(function, **options):
    compiled = torch.compile(function, **options | {"fullgraph": True})

    def call(*args):
        return compiled.aot_compile((args, {}))(*args)

    return function if os.environ.get("TORCH_COMPILE_DISABLE") == "1" else call)python";

constexpr const char* kThroughCompileFx = R"python(def through_compile_fx(function, options=None):
    from torch._inductor.compile_fx import compile_fx
    from torch.fx.experimental.proxy_tensor import make_fx

    def call(*args):
        graph = make_fx(function, tracing_mode="fake", pre_dispatch=True)(*args)
        return compile_fx(graph, list(args), config_patches=options)(*args)

    return function if os.environ.get("TORCH_COMPILE_DISABLE") == "1" else call)python";

}  // namespace

const std::vector<Definition>& EntryPoints() {
  static const auto& definitions = *new std::vector<Definition>{
      {.provides = {"export_call", "built_once"}, .text = kExportCall},
      {.provides = {"through_export"}, .text = kThroughExport, .note = "calls torch.export in place of torch.compile"},
      {.provides = {"through_aot_inductor"},
       .text = kThroughAotInductor,
       .note = "calls AOTInductor in place of torch.compile"},
      {.provides = {"through_ddp"}, .text = kThroughDdp, .note = "compiles under DistributedDataParallel"},
      {.provides = {"through_aot_compile"}, .text = kThroughAotCompile, .note = "compiles ahead of time"},
      {.provides = {"through_compile_fx"},
       .text = kThroughCompileFx,
       .note = "calls Inductor by an internal entry point"}};
  return definitions;
}

bool Exports(const std::string& compiler) { return compiler == "through_export" || compiler == "through_aot_inductor"; }

Case WithoutEntryPoint(Case subject) {
  if (std::exchange(subject.compiler, Case().compiler) == "through_aot_compile") {  // It makes this setting itself.
    std::erase_if(subject.settings, [](const Setting& each) { return each.name().ends_with("strict_autograd_cache"); });
  }
  for (const char* name : {"strict", "decompose", "reload", "bucket_cap_mb"})
    SetOption(subject.options, name, std::nullopt);
  return subject;
}

}  // namespace matchstick
