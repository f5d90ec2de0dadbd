#include "compiler/runtime/executor.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/record_function.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>
#include <dlfcn.h>

#include <array>
#include <utility>

#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/runtime/observing.h"
#include "compiler/runtime/operators.h"
#include "compiler/runtime/pool.h"
#include "compiler/runtime/workers.h"

namespace matchstick::compiler {
namespace {

// Below this much work a thread costs more to wake than it saves.
constexpr int64_t kWorkAThread = 1 << 17;

// Through LibTorch's C interface, so that this builds without CUDA's headers.
void* CurrentStream(const Device& device) {
  if (device.kind != Device::Kind::kCuda) return nullptr;
  static void* const getter =
      dlsym(dlopen("libtorch_cuda.so", RTLD_NOW | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream");
  void* stream = nullptr;
  TORCH_CHECK(getter != nullptr && reinterpret_cast<int32_t (*)(int32_t, void**)>(getter)(device.index, &stream) == 0,
              "Matchstick cannot find PyTorch's current CUDA stream. Use a CUDA build of PyTorch 2.9 or later.");
  return stream;
}

class Execution {
 public:
  Execution(const Plan& plan, std::vector<c10::IValue> inputs, std::vector<int64_t> symbols, const HostCall& host)
      : plan_(plan), host_(host), slots_(std::move(inputs)), symbols_(std::move(symbols)) {
    slots_.resize(plan.slots);
  }

  std::vector<c10::IValue> Run() {
    for (const Step& step : plan_.steps) {
      for (const Allocation& allocation : step.allocations) slots_[allocation.slot] = Allocate(allocation);
      if (step.routine != nullptr) RunRoutine(step);
      if (step.launch && step.routine == nullptr) RunKernel(*step.launch, step.place);
      if (!step.target.empty()) RunCall(step);
      for (const int slot : step.releases) slots_[slot] = {};
    }
    return Read(plan_.results);
  }

 private:
  int64_t Number(const Expr& expr) const { return expr.is_constant() ? expr.constant() : Evaluate(expr, symbols_); }

  at::DimVector Numbers(const Exprs& exprs) const {
    at::DimVector numbers;
    for (const Expr& expr : exprs) numbers.push_back(Number(expr));
    return numbers;
  }

  at::Tensor Over(c10::Storage storage, const FakeTensor& layout, DType dtype, int64_t offset) const {
    const c10::DispatchKey key = storage.device_type() == c10::kCUDA ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(key), c10::scalarTypeToTypeMeta(static_cast<at::ScalarType>(dtype)));
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(Numbers(layout.sizes), Numbers(layout.strides), offset);
    return tensor;
  }

  at::Tensor Empty(const FakeTensor& layout, DType dtype) const {
    return at::empty_strided(Numbers(layout.sizes), Numbers(layout.strides),
                             at::device(TorchDevice(layout.device)).dtype(static_cast<at::ScalarType>(dtype)));
  }

  at::Tensor Allocate(const Allocation& allocation) const {
    const FakeTensor& layout = allocation.tensor;
    const at::DimVector sizes = Numbers(layout.sizes);
    const size_t bytes =
        std::count(sizes.begin(), sizes.end(), 0) > 0 ? 0 : Number(allocation.elements) * ItemSize(layout.dtype);
    if (allocation.donor >= 0) {
      // An op may have kept its operand or its result, or given back a view of it.
      const at::Tensor& donor = slots_[allocation.donor].toTensor();
      const c10::Storage& storage = donor.storage();
      if (donor.use_count() == 1 && storage.use_count() == 1 && storage.resizable() && storage.nbytes() == bytes)
        return Over(storage, layout, layout.dtype, 0);
    }
    return plan_.pools_memory && layout.device.kind == Device::Kind::kCpu
               ? Over(PooledStorage(bytes), layout, layout.dtype, 0)
               : Empty(layout, layout.dtype);
  }

  c10::IValue Read(const Operand& operand) const {
    switch (operand.kind) {
      case Operand::Kind::kConstant:
        return ValueOfConstant(operand.constant);
      case Operand::Kind::kSize:
        return Number(operand.size);
      case Operand::Kind::kSlot:
        return slots_[operand.slot];
      case Operand::Kind::kView: {
        const at::Tensor& base = slots_[operand.slot].toTensor();
        at::Tensor view = Over(base.storage(), operand.tensor, static_cast<DType>(base.scalar_type()),
                               base.storage_offset() + Number(operand.tensor.offset));
        // Or autograd would not notice that a result is changed while a view of it is saved.
        if (!base.is_inference() && !view.is_inference())
          view.unsafeGetTensorImpl()->set_version_counter(base.unsafeGetTensorImpl()->version_counter());
        return view;
      }
      default:
        c10::impl::GenericList list(c10::AnyType::get());
        for (const Operand& item : operand.items) list.push_back(Read(item));
        return list;
    }
  }

  std::vector<c10::IValue> Read(const std::vector<Operand>& operands) const {
    std::vector<c10::IValue> values;
    values.reserve(operands.size() + 1);
    for (const Operand& operand : operands) values.push_back(Read(operand));
    return values;
  }

  void RunKernel(const Launch& launch, const std::string& place) const {
    const int64_t items = Number(launch.items);
    if (items <= 0) return;
    RECORD_USER_SCOPE("matchstick: " + place);
    c10::SmallVector<void*, 16> buffers;
    for (const int slot : launch.buffers) buffers.push_back(slots_[slot].toTensor().data_ptr());
    const at::DimVector sizes = Numbers(launch.sizes);
    if (launch.on_gpu) {
      const c10::OptionalDeviceGuard on_device(
          launch.device.kind == Device::Kind::kCuda ? std::optional(TorchDevice(launch.device)) : std::nullopt);
      return LaunchOnGpu(launch, items, {buffers.data(), buffers.size()}, {sizes.data(), sizes.size()},
                         CurrentStream(launch.device));
    }
    const int64_t work = Number(launch.work);
    at::parallel_for(0, items, kWorkAThread / (work / items + 1), [&](int64_t begin, int64_t end) {
      std::array<int64_t, 3> errors = {};
      reinterpret_cast<CpuFunction>(launch.function)(buffers.data(), sizes.data(), begin, end, errors.data());
      if (errors[0] != kNoError) Raise(errors, place);
    });
  }

  static void Raise(const std::array<int64_t, 3>& errors, const std::string& place) {
    TORCH_CHECK(errors[0] != kDivisionByZero, "ZeroDivisionError, in ", place);
    TORCH_CHECK_WITH(OutOfMemoryError, errors[0] != kNoMemory, "not enough memory for a row, in ", place);
    const std::string message =
        c10::str("index ", errors[1], " is out of bounds for a dimension with size ", errors[2], ", in ", place);
    TORCH_CHECK(errors[0] != kBadPosition, message);
    TORCH_CHECK_INDEX(false, message);
  }

  Array ArrayOf(const Operand& operand) const {
    const FakeTensor& layout = operand.tensor;
    Array array = {.dtype = layout.dtype};
    if (operand.slot >= 0) {
      const at::Tensor& base = slots_[operand.slot].toTensor();
      array.data = static_cast<char*>(base.data_ptr()) + Number(layout.offset) * base.itemsize();
    }
    for (size_t dim = 0, place = array.sizes.size() - layout.sizes.size(); dim < layout.sizes.size(); ++dim, ++place) {
      array.sizes[place] = Number(layout.sizes[dim]);
      array.strides[place] = Number(layout.strides[dim]);
    }
    return array;
  }

  void RunRoutine(const Step& step) const {
    RECORD_USER_SCOPE("matchstick: " + step.place);
    c10::SmallVector<Array, 10> arrays;
    for (const Operand& operand : step.arguments) arrays.push_back(ArrayOf(operand));
    const Workers workers = TorchWorkers();
    RoutineCall call = {{arrays.data(), arrays.size()}, step.numbers, workers};
    c10::SmallVector<void*, 16> buffers;
    if (step.launch) {
      for (const int slot : step.launch->buffers)
        buffers.push_back(slot < 0 ? nullptr : slots_[slot].toTensor().data_ptr());
      call.epilogue = [&](const Tile& tile) { RunOnTile(*step.launch, step.tile_symbols, buffers, tile); };
    }
    step.routine(call);
  }

  void RunOnTile(const Launch& launch, int first_symbol, c10::SmallVector<void*, 16> buffers, const Tile& tile) const {
    buffers[std::ranges::find(launch.buffers, -1) - launch.buffers.begin()] = tile.data;
    c10::SmallVector<int64_t, 128> symbols(symbols_.begin(), symbols_.begin() + first_symbol);
    symbols.append({tile.first_row, tile.rows, tile.first_column, tile.columns});
    const auto number = [&](const Expr& expr) { return Evaluate(expr, {symbols.data(), symbols.size()}); };
    at::DimVector sizes;
    for (const Expr& size : launch.sizes) sizes.push_back(number(size));
    reinterpret_cast<CpuFunction>(launch.function)(buffers.data(), sizes.data(), 0, number(launch.items), nullptr);
  }

  void RunCall(const Step& step) {
    std::vector<c10::IValue> arguments = Read(step.arguments);
    if (step.host >= 0) return Keep(step.result, host_(step.host, std::move(arguments)), step);
    if (!step.fills) return Keep(step.result, CallOperator(OperatorNamed(step.target), std::move(arguments)), step);
    arguments.push_back(slots_[step.result.slot]);
    CallOperator(OperatorNamed(step.target), std::move(arguments));
  }

  void Keep(const Operand& expected, c10::IValue value, const Step& step) {
    if (expected.kind == Operand::Kind::kList) {
      const c10::ArrayRef<c10::IValue> items = value.toListRef();
      TORCH_CHECK(items.size() == expected.items.size(), step.place, " gave ", items.size(),
                  " results, but was traced with ", expected.items.size());
      for (size_t i = 0; i < items.size(); ++i) Keep(expected.items[i], items[i], step);
    } else if (expected.kind == Operand::Kind::kSize) {
      if (expected.binds[0] >= 0) symbols_[expected.binds[0]] = value.toScalar().toLong();
    } else if (expected.kind == Operand::Kind::kSlot) {
      const bool tensor = expected.tensor.storage && value.isTensor() && value.toTensor().defined();
      slots_[expected.slot] = tensor ? Conformed(expected, value.toTensor(), step) : std::move(value);
    }
  }

  // Kernels were built for the strides that tracing gave, and LibTorch's real ones are not always those.
  at::Tensor Conformed(const Operand& expected, const at::Tensor& tensor, const Step& step) {
    const FakeTensor& layout = expected.tensor;
    for (int64_t dim = 0; dim < std::min(layout.rank(), tensor.dim()); ++dim) {
      if (expected.binds[dim] >= 0) symbols_[expected.binds[dim]] = tensor.size(dim);
    }
    if (layout.opaque) return tensor;
    const at::DimVector sizes = Numbers(layout.sizes);
    // What another op only hands back to LibTorch, such as a workspace, may be traced as empty.
    if (c10::multiply_integers(sizes) == 0 && tensor.sizes() != at::IntArrayRef(sizes)) return tensor;
    // In mixed precision, some of ATen's own kernels give another float than their fake ones.
    const auto dtype = static_cast<DType>(tensor.scalar_type());
    const bool other_float = step.target.starts_with(kAten) && IsFloating(dtype) && IsFloating(layout.dtype);
    TORCH_CHECK(tensor.sizes() == at::IntArrayRef(sizes) && (dtype == layout.dtype || other_float), step.place,
                " gave ", tensor.scalar_type(), tensor.sizes(), ", but was traced as ", Name(layout.dtype),
                at::IntArrayRef(sizes), ". Correct the op's fake or meta kernel.");
    // A lone number may stay on another device, as the random seed of attention on a GPU must, for its backward.
    bool fits = IsPlain(tensor) && (dtype == layout.dtype || expected.handed_on) &&
                (DeviceOf(tensor.device()) == layout.device || (layout.rank() == 0 && expected.handed_on));
    for (int64_t dim = 0; dim < layout.rank(); ++dim)
      fits &= sizes[dim] < 2 || tensor.stride(dim) == Number(layout.strides[dim]);
    if (fits || step.aliases) return tensor;
    return Empty(layout, expected.handed_on ? dtype : layout.dtype).copy_(tensor);
  }

  const Plan& plan_;
  const HostCall& host_;
  std::vector<c10::IValue> slots_;
  std::vector<int64_t> symbols_;
};

}  // namespace

std::vector<c10::IValue> Execute(const Plan& plan, std::vector<c10::IValue> inputs, std::vector<int64_t> symbols,
                                 const HostCall& host) {
  // The graph has autograd and autocast in it already.
  const c10::AutoGradMode no_grad(false);
  const c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                 c10::autocast_dispatch_keyset);
  return Execution(plan, std::move(inputs), std::move(symbols), host).Run();
}

}  // namespace matchstick::compiler
