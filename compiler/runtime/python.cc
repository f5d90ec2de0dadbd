// The extension module behind the torch.compile backend. python/matchstick/backend/native.py builds it.
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/object_ptr.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/cuda/toolchain.h"
#include "compiler/driver/declared_graph.h"
#include "compiler/driver/written_attention.h"
#include "compiler/runtime/executor.h"
#include "compiler/runtime/multipliers.h"
#include "compiler/runtime/observing.h"

namespace matchstick::compiler {
namespace {

// A Python object that a plan carries between host calls. It may be let go while the lock is not held.
struct Carried : torch::CustomClassHolder {
  explicit Carried(PyObject* object) : object(Py_NewRef(object)) {}
  ~Carried() override {
    const pybind11::gil_scoped_acquire lock;
    Py_DECREF(object);
  }
  PyObject* object;
};

struct Compiled {
  THPObjectPtr hosts;
  THPObjectPtr gate;
  std::unique_ptr<Function> function;
};

PyObject* Checked(PyObject* result) {
  if (result != nullptr) return result;
  python_error error;
  error.persist();
  throw std::move(error);
}

c10::IValue FromPython(PyObject* object) {
  if (THPVariable_Check(object)) return THPVariable_Unpack(object);
  if (object == Py_None) return {};
  if (PyBool_Check(object)) return object == Py_True;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (int overflow = 0; PyLong_Check(object)) {
    if (const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow); overflow == 0) return number;
  }
  if (!PyList_Check(object) && !PyTuple_Check(object))
    return c10::IValue::make_capsule(c10::make_intrusive<Carried>(object));
  c10::impl::GenericList list(c10::AnyType::get());
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i)
    list.push_back(FromPython(PySequence_Fast_GET_ITEM(object, i)));
  return list;
}

PyObject* ToList(c10::ArrayRef<c10::IValue> values);

PyObject* ToPython(const c10::IValue& value) {
  if (value.isTensor()) return THPVariable_Wrap(value.toTensor());
  if (value.isBool()) return PyBool_FromLong(static_cast<int>(value.toBool()));
  if (value.isInt()) return PyLong_FromLongLong(value.toInt());
  if (value.isDouble()) return PyFloat_FromDouble(value.toDouble());
  if (value.isComplexDouble())
    return PyComplex_FromDoubles(value.toComplexDouble().real(), value.toComplexDouble().imag());
  if (value.isString()) return PyUnicode_FromString(value.toStringRef().c_str());
  if (value.isList()) return ToList(value.toListRef());
  if (value.isCapsule()) return Py_NewRef(static_cast<Carried&>(*value.toCapsule()).object);
  TORCH_CHECK(value.isNone(), "Matchstick cannot hand a ", value.tagKind(), " to Python");
  Py_RETURN_NONE;
}

PyObject* ToList(c10::ArrayRef<c10::IValue> values) {
  THPObjectPtr list(Checked(PyList_New(static_cast<Py_ssize_t>(values.size()))));
  for (size_t i = 0; i < values.size(); ++i) PyList_SET_ITEM(list.get(), i, Checked(ToPython(values[i])));
  return list.release();
}

Compiled& Unwrap(PyObject* capsule) { return *static_cast<Compiled*>(PyCapsule_GetPointer(capsule, nullptr)); }

// The plan for these inputs, and the values of its symbols.
auto Planned(const Compiled& compiled, const std::vector<c10::IValue>& inputs) {
  std::vector<int64_t> symbols;
  const Arguments arguments = Observe(inputs, /*traces=*/false);
  std::shared_ptr<const Specialisation> found = compiled.function->Find(arguments, symbols);
  if (!found) found = compiled.function->Specialise(arguments, symbols);
  return std::pair(std::move(found), std::move(symbols));
}

// Takes the list of inputs, and empties it, so that a backward graph frees what was saved as it goes.
PyObject* Run(PyObject* self, PyObject* list) {
  HANDLE_TH_ERRORS
  TORCH_CHECK_TYPE(PyList_Check(list), "a compiled graph takes one list");
  Compiled& compiled = Unwrap(self);
  std::vector<c10::IValue> inputs;
  inputs.reserve(PyList_GET_SIZE(list));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); ++i) inputs.push_back(FromPython(PyList_GET_ITEM(list, i)));
  auto [found, symbols] = Planned(compiled, inputs);
  PyList_SetSlice(list, 0, PY_SSIZE_T_MAX, nullptr);

  const HostCall host = [&](int function, const std::vector<c10::IValue>& operands) {
    const pybind11::gil_scoped_acquire lock;
    THPObjectPtr given(ToList(operands));
    return FromPython(
        THPObjectPtr(Checked(PyObject_CallOneArg(PyTuple_GET_ITEM(compiled.hosts.get(), function), given.get())))
            .get());
  };
  std::vector<c10::IValue> results;
  {
    const pybind11::gil_scoped_release unlocked;
    results = Execute(found->plan, std::move(inputs), std::move(symbols), host);
  }
  return ToList(results);
  END_HANDLE_TH_ERRORS
}

// Returns why the plan cannot be replayed as a CUDA graph, or "", and the inputs that it writes to.
PyObject* Specialise(PyObject* self, PyObject* list) {
  HANDLE_TH_ERRORS
  const std::vector<c10::IValue> inputs = FromPython(list).toListRef().vec();
  const std::shared_ptr<const Specialisation> found = Planned(Unwrap(self), inputs).first;
  const std::vector<int64_t> written(found->plan.written_inputs.begin(), found->plan.written_inputs.end());
  return ToList({found->why_not_replayed, written});
  END_HANDLE_TH_ERRORS
}

// For each specialisation: its guards, its cause, its seconds, the ops of its kernels, and its fallbacks.
PyObject* Describe(PyObject* self, PyObject* /*nothing*/) {
  HANDLE_TH_ERRORS
  const auto list = [](std::initializer_list<c10::IValue> items = {}) {
    c10::impl::GenericList made(c10::AnyType::get());
    for (const c10::IValue& item : items) made.push_back(item);
    return made;
  };
  const auto all = list();
  for (const auto& each : Unwrap(self).function->specialisations()) {
    const auto fallbacks = list();
    for (const Fallback& fallback : each->fallbacks)
      fallbacks.push_back(list({fallback.op, fallback.why, fallback.place}));
    all.push_back(list({ToString(each->guards), each->cause, each->seconds, each->kernels, fallbacks}));
  }
  return ToPython(c10::IValue(all));
  END_HANDLE_TH_ERRORS
}

// Returns the functions run, specialise and describe for one graph.
PyObject* CompileGraph(PyObject* /*module*/, PyObject* arguments) {
  HANDLE_TH_ERRORS
  const char *json = nullptr, *show_in = nullptr, *nvrtc = nullptr;
  PyObject *hosts = nullptr, *gate = nullptr;
  int verify = 0, loads = 0, architecture = 0;
  if (PyArg_ParseTuple(arguments, "sO!Oppiyy", &json, &PyTuple_Type, &hosts, &gate, &verify, &loads, &architecture,
                       &show_in, &nvrtc) == 0)
    return nullptr;
  SuggestNvrtc(nvrtc);
  auto compiled = std::make_unique<Compiled>(Compiled{THPObjectPtr(Py_NewRef(hosts)), THPObjectPtr(Py_NewRef(gate))});
  const Gate ask = [gate](const std::string& name, const std::string& use) {
    return THPObjectPtr(Checked(PyObject_CallFunction(gate, "ss", name.c_str(), use.c_str()))).get() == Py_True;
  };
  compiled->function =
      std::make_unique<Function>(ReadDeclaredGraph(json), CompileOptions{.gate = ask,
                                                                         .verify = verify != 0,
                                                                         .architecture = architecture,
                                                                         .loads = loads != 0,
                                                                         .multipliers = TorchMultipliers(),
                                                                         .show_in = show_in});
  THPObjectPtr self(
      Checked(PyCapsule_New(compiled.release(), nullptr, [](PyObject* capsule) { delete &Unwrap(capsule); })));
  static PyMethodDef methods[] = {{"run", Run, METH_O, nullptr},
                                  {"specialise", Specialise, METH_O, nullptr},
                                  {"describe", Describe, METH_NOARGS, nullptr}};
  return Py_BuildValue("NNN", PyCFunction_New(&methods[0], self.get()), PyCFunction_New(&methods[1], self.get()),
                       PyCFunction_New(&methods[2], self.get()));
  END_HANDLE_TH_ERRORS
}

PyObject* FindAttention(PyObject* /*module*/, PyObject* arguments) {
  HANDLE_TH_ERRORS
  const char* json = nullptr;
  if (PyArg_ParseTuple(arguments, "s", &json) == 0) return nullptr;
  return ToPython(FindWrittenAttention(json, TorchMultipliers()));
  END_HANDLE_TH_ERRORS
}

PyObject* ListLoweredOps(PyObject* /*module*/, PyObject* /*nothing*/) {
  const std::vector<std::string> ops = LoweredOps();
  return ToList(std::vector<c10::IValue>(ops.begin(), ops.end()));
}

}  // namespace
}  // namespace matchstick::compiler

PyMODINIT_FUNC PyInit_matchstick_runtime() {
  static PyMethodDef functions[] = {
      {"compile_graph", matchstick::compiler::CompileGraph, METH_VARARGS, nullptr},
      {"find_written_attention", matchstick::compiler::FindAttention, METH_VARARGS, nullptr},
      {"lowered_ops", matchstick::compiler::ListLoweredOps, METH_NOARGS, nullptr},
      {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "matchstick_runtime", nullptr, -1, functions};
  return PyModule_Create(&definition);
}
