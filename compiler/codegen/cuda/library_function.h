// A function of a library that is loaded at run time, with its C type, so that the C++ compiler checks each call.
#ifndef MATCHSTICK_COMPILER_CODEGEN_CUDA_LIBRARY_FUNCTION_H_
#define MATCHSTICK_COMPILER_CODEGEN_CUDA_LIBRARY_FUNCTION_H_

#include <dlfcn.h>

#include <string>

#include "compiler/errors.h"

namespace matchstick::compiler {

struct LoadedLibrary {
  void* handle = nullptr;
  // The message for a function that it lacks: what comes before the name, and what comes after.
  const char* lacks = "";
  const char* remedy = "";
};

// Every function of the driver and of NVRTC returns a status, which is 0 for success.
template <typename... Parameters>
class LibraryFunction {
 public:
  LibraryFunction(const LoadedLibrary& library, const char* name)
      : library_(library),
        name_(name),
        function_(reinterpret_cast<int (*)(Parameters...)>(dlsym(library.handle, name))) {}

  int operator()(Parameters... arguments) const {
    if (function_ == nullptr) throw SetupError(std::string(library_.lacks) + name_ + library_.remedy);
    return function_(arguments...);
  }
  const char* name() const { return name_; }

 private:
  const LoadedLibrary& library_;
  const char* name_;
  int (*function_)(Parameters...);
};

}  // namespace matchstick::compiler

#endif  // MATCHSTICK_COMPILER_CODEGEN_CUDA_LIBRARY_FUNCTION_H_
