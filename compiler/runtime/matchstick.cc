#include "compiler/runtime/matchstick.h"

#include <c10/core/GradMode.h>

#include <mutex>

#include "compiler/driver/function.h"
#include "compiler/errors.h"
#include "compiler/runtime/executor.h"
#include "compiler/runtime/multipliers.h"
#include "compiler/runtime/observing.h"
#include "compiler/runtime/tracer.h"

namespace matchstick {

struct CompiledFunction::State {
  State(Function function, const CompileSettings& settings)
      : traced(std::move(function)),
        plans([this] { return StartTracing(); }, {.gate = settings.gate,
                                                  .cache_limit = settings.cache_limit,
                                                  .verify = settings.verify,
                                                  .multipliers = compiler::TorchMultipliers(),
                                                  .show_in = settings.show_in}) {}

  compiler::Tracing StartTracing() {
    return {.trace = [this, &given = *arguments](compiler::Builder& builder, const std::vector<Argument>& inputs) {
      return compiler::Trace(traced, given, inputs, builder, [this](const c10::IValue& value) { return Keep(value); });
    }};
  }

  int Keep(const c10::IValue& value) {
    const std::lock_guard lock(mutex);
    const auto found =
        std::ranges::find_if(captured, [&](const c10::IValue& each) { return each.isSameIdentity(value); });
    if (found != captured.end()) return static_cast<int>(found - captured.begin());
    captured.push_back(value);
    return static_cast<int>(captured.size()) - 1;
  }

  // Those of the call that this thread is compiling.
  static inline thread_local const std::vector<c10::IValue>* arguments = nullptr;

  const Function traced;
  compiler::Function plans;
  std::mutex mutex;
  std::vector<c10::IValue> captured;
};

CompiledFunction::CompiledFunction(Function function, const CompileSettings& settings)
    : state_(std::make_shared<State>(std::move(function), settings)) {}

std::vector<at::Tensor> CompiledFunction::Run(std::vector<c10::IValue> arguments) const {
  // Called by a function that is being traced, it becomes a part of that one.
  if (compiler::IsTracing()) return state_->traced(arguments);
  for (const c10::IValue& argument : arguments) {
    TORCH_CHECK(
        !argument.isTensor() || !argument.toTensor().requires_grad() || !c10::GradMode::is_enabled(),
        "Matchstick's C++ API has no autograd, and an argument requires a gradient. Call it under torch::NoGradGuard.");
  }
  std::vector<int64_t> symbols;
  const compiler::Arguments observed = compiler::Observe(arguments, /*traces=*/true);
  std::shared_ptr<const compiler::Specialisation> found = state_->plans.Find(observed, symbols);
  try {
    State::arguments = &arguments;
    if (!found) found = state_->plans.Specialise(observed, symbols);
  } catch (const compiler::Unsupported& refusal) {
    TORCH_CHECK(false, "Matchstick cannot trace this function: ", refusal.what(), ". Do that part outside it.");
  } catch (const compiler::SetupError& error) {
    TORCH_CHECK(false, error.what());
  }

  for (const int written : found->plan.written_inputs) {
    if (!arguments[written].toTensor().is_inference())
      arguments[written].toTensor().unsafeGetTensorImpl()->bump_version();
  }
  const compiler::HostCall host = [&](int kept, const std::vector<c10::IValue>& /*none*/) {
    const std::lock_guard lock(state_->mutex);
    return state_->captured[kept];
  };
  std::vector<at::Tensor> results;
  for (const c10::IValue& result : compiler::Execute(found->plan, std::move(arguments), std::move(symbols), host)) {
    results.push_back(result.isNone() ? at::Tensor() : result.toTensor());
  }
  return results;
}

std::vector<Compilation> CompiledFunction::Compilations() const {
  std::vector<Compilation> compilations;
  for (const auto& each : state_->plans.specialisations()) {
    Compilation& compilation =
        compilations.emplace_back(Compilation{ToString(each->guards), each->cause, each->kernels});
    for (const compiler::Fallback& fallback : each->fallbacks)
      compilation.fallbacks.push_back(fallback.op + ": " + fallback.why);
  }
  return compilations;
}

}  // namespace matchstick
