// Matchstick's compiler from C++:
//
//   auto fused = matchstick::Compile([](const at::Tensor& x, double scale) { return at::softmax(x * scale, -1); });
//   at::Tensor y = fused(x, 0.125);
//
// The function is run on fake tensors at the first call, and again whenever a guard fails. It may take tensors,
// doubles, bools and integers, which can become symbolic if they are c10::SymInt. It may return nothing, a tensor or a
// vector of them, and may write to its arguments. There is no autograd. Errors are c10::Error.
#ifndef MATCHSTICK_COMPILER_RUNTIME_MATCHSTICK_H_
#define MATCHSTICK_COMPILER_RUNTIME_MATCHSTICK_H_

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace matchstick {

struct CompileSettings {
  size_t cache_limit = 32;  // Past this many specialisations, the least recently used is dropped.
  std::string show_in;      // A folder for each pass's graph, the guards and the kernels.
  bool verify = false;      // Checks the IR after each pass.
  // Asked before each optional decision, with its name and its place. All are made without one.
  std::function<bool(const std::string& name, const std::string& use)> gate;
};

struct Compilation {
  std::string guards;
  std::string cause;                   // The guard that failed, with its values, unless this was the first.
  std::vector<std::string> kernels;    // For each launch, the ops that it covers.
  std::vector<std::string> fallbacks;  // Each op that LibTorch runs for want of a lowering, and why.
};

// Copies share one cache, and may be called from several threads.
class CompiledFunction {
 public:
  using Function = std::function<std::vector<at::Tensor>(const std::vector<c10::IValue>&)>;

  explicit CompiledFunction(Function function, const CompileSettings& settings = {});
  std::vector<at::Tensor> Run(std::vector<c10::IValue> arguments) const;
  // Those in the cache, the most recently used first.
  std::vector<Compilation> Compilations() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

template <typename Result, typename... Parameters>
class Compiled : public CompiledFunction {
 public:
  Compiled(std::function<Result(Parameters...)> function, const CompileSettings& settings)
      : CompiledFunction(
            [function = std::move(function)](const auto& values) {
              return Call(function, values, std::index_sequence_for<Parameters...>());
            },
            settings) {}

  std::decay_t<Result> operator()(const std::decay_t<Parameters>&... arguments) const {
    std::vector<at::Tensor> results = Run({c10::IValue(arguments)...});
    if constexpr (std::is_same_v<std::decay_t<Result>, at::Tensor>) {
      return std::move(results[0]);
    } else if constexpr (!std::is_void_v<Result>) {
      return results;
    }
  }

 private:
  template <typename Parameter>
  static Parameter Unboxed(const c10::IValue& value) {
    if constexpr (std::is_integral_v<Parameter> && !std::is_same_v<Parameter, bool>) {
      return value.toSymInt().guard_int(__FILE__, __LINE__);
    } else {
      return value.to<Parameter>();
    }
  }

  template <size_t... kPositions>
  static std::vector<at::Tensor> Call(const std::function<Result(Parameters...)>& function,
                                      const std::vector<c10::IValue>& values,
                                      std::index_sequence<kPositions...> /*positions*/) {
    std::tuple<std::decay_t<Parameters>...> arguments = {Unboxed<std::decay_t<Parameters>>(values[kPositions])...};
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, arguments);
      return {};
    } else {
      return {std::apply(function, arguments)};
    }
  }
};

template <typename Function>
auto Compile(Function function, const CompileSettings& settings = {}) {
  return Compiled(std::function(std::move(function)), settings);
}

}  // namespace matchstick

#endif  // MATCHSTICK_COMPILER_RUNTIME_MATCHSTICK_H_
