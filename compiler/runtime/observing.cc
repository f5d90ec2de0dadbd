#include "compiler/runtime/observing.h"

#include <ATen/Context.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <bit>

// <ATen/autocast_mode.h> would include every operator.
namespace at::autocast {
TORCH_API bool is_autocast_enabled(at::DeviceType device_type);
TORCH_API at::ScalarType get_autocast_dtype(at::DeviceType device_type);
}  // namespace at::autocast

namespace matchstick::compiler {
namespace {

static_assert(static_cast<int>(DType::kBFloat16) == static_cast<int>(at::kBFloat16) &&
              static_cast<int>(DType::kBool) == static_cast<int>(at::kBool) &&
              static_cast<int>(DType::kFloat64) == static_cast<int>(at::kDouble));

Observed ObserveTensor(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.layout() != at::kStrided || tensor.is_nested() || !tensor.has_storage() ||
      !(tensor.is_cpu() || tensor.is_cuda()))
    return {};
  const auto dtype = static_cast<DType>(tensor.scalar_type());
  Observed observed = {.kind = Observed::Kind::kTensor,
                       .dtype = dtype,
                       .device = DeviceOf(tensor.device()),
                       .opaque = !IsPlain(tensor) || !IsLowered(dtype),
                       .sizes = {tensor.sizes().data(), tensor.sizes().size()},
                       .strides = {tensor.strides().data(), tensor.strides().size()},
                       .offset = tensor.storage_offset()};
  const c10::StorageImpl* storage = tensor.storage().unsafeGetStorageImpl();
  observed.storage = storage;
  if (tensor._is_zerotensor() || tensor.unsafeGetTensorImpl()->is_python_dispatch()) return observed;
  observed.storage_size = static_cast<int64_t>(storage->nbytes() / tensor.itemsize());
  observed.begin = reinterpret_cast<uintptr_t>(storage->data());
  observed.end = observed.begin + storage->nbytes();
  return observed;
}

int64_t AutocastDType(at::DeviceType device) {
  return at::autocast::is_autocast_enabled(device) ? static_cast<int64_t>(at::autocast::get_autocast_dtype(device)) : 0;
}

}  // namespace

Device DeviceOf(c10::Device device) {
  return device.is_cuda() ? Device{Device::Kind::kCuda, device.index()}
                          : Device{device.is_cpu() ? Device::Kind::kCpu : Device::Kind::kOther};
}

c10::Device TorchDevice(const Device& device) {
  return device.kind == Device::Kind::kCuda ? c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(device.index))
                                            : c10::Device(c10::kCPU);
}

bool IsPlain(const at::Tensor& tensor) {
  using c10::DispatchKey;
  constexpr c10::DispatchKeySet kLazy({DispatchKey::Negative, DispatchKey::Conjugate, DispatchKey::ZeroTensor,
                                       DispatchKey::Python, DispatchKey::Functionalize});
  return !tensor.key_set().has_any(kLazy);
}

Arguments Observe(const std::vector<c10::IValue>& values, bool traces) {
  Arguments arguments = {.default_dtype = static_cast<DType>(c10::get_default_dtype_as_scalartype()),
                         .deterministic = at::globalContext().deterministicAlgorithms(),
                         .has_onednn = at::hasMKLDNN() && at::globalContext().userEnabledMkldnn()};
  arguments.modes = {{"the default dtype's number", static_cast<int64_t>(arguments.default_dtype)},
                     {"deterministic mode", arguments.deterministic},
                     {"torch.backends.mkldnn.enabled", arguments.has_onednn}};
  if (traces) {
    arguments.modes.insert(arguments.modes.end(), {{"grad mode", c10::GradMode::is_enabled()},
                                                   {"inference mode", c10::InferenceMode::is_enabled()},
                                                   {"the number of the CPU's autocast dtype", AutocastDType(at::kCPU)},
                                                   {"the number of CUDA's autocast dtype", AutocastDType(at::kCUDA)}});
  }
  arguments.inputs.reserve(values.size());
  for (const c10::IValue& value : values) {
    Observed& observed = arguments.inputs.emplace_back();
    if (value.isTensor()) {
      observed = ObserveTensor(value.toTensor());
    } else if (value.isInt()) {
      observed = {.kind = Observed::Kind::kInt, .value = value.toInt()};
    } else if (traces && value.isDouble()) {
      observed = {.kind = Observed::Kind::kConstant,
                  .value = std::bit_cast<int64_t>(value.toDouble()),
                  .dtype = DType::kFloat64};
    } else if (traces && value.isBool()) {
      observed = {.kind = Observed::Kind::kConstant, .value = value.toBool(), .dtype = DType::kBool};
    }
  }
  return arguments;
}

}  // namespace matchstick::compiler
