# find_package(Matchstick) gives Matchstick::compiler, the C++ API in <compiler/runtime/matchstick.h>.
#
# The part that links LibTorch is built here, as a part of your project, so it always matches your torch. That is the
# target `torch` if you have found it already, and else the one that TORCH_ROOT or the Python beside this package has.
if(TARGET Matchstick::compiler)
  return()
endif()
get_filename_component(matchstick_native "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

set(matchstick_sources observing operators pool executor multipliers fake_tensor inference tracer matchstick)
list(TRANSFORM matchstick_sources REPLACE ".+" "${matchstick_native}/include/compiler/runtime/\\0.cc")
add_library(matchstick_runtime STATIC ${matchstick_sources})
# In two units, since nearly all the time goes on LibTorch's headers.
set_target_properties(matchstick_runtime PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
target_compile_features(matchstick_runtime PUBLIC cxx_std_20)
target_include_directories(matchstick_runtime SYSTEM PUBLIC "${matchstick_native}/include")
target_link_libraries(matchstick_runtime PRIVATE "${matchstick_native}/libmatchstick_compiler.so" ${CMAKE_DL_LIBS})
# at::parallel_for is a header. The OpenMP library that serves it at run time is the one that torch has loaded.
target_compile_options(matchstick_runtime PRIVATE -fopenmp)
target_link_options(matchstick_runtime INTERFACE -fopenmp)

if(TARGET torch)
  target_link_libraries(matchstick_runtime PUBLIC torch)
else()
  # Torch's own package file wants a CUDA toolkit whenever torch was built with one, and nothing here does.
  set(TORCH_ROOT "${matchstick_native}/../../torch" CACHE PATH "The folder with LibTorch's include and lib")
  if(NOT EXISTS "${TORCH_ROOT}/lib/libtorch_cpu.so")
    message(FATAL_ERROR "There is no LibTorch in ${TORCH_ROOT}. Set TORCH_ROOT, or call find_package(Torch) first.")
  endif()
  target_include_directories(matchstick_runtime SYSTEM PUBLIC "${TORCH_ROOT}/include" "${TORCH_ROOT}/include/torch/csrc/api/include")
  target_link_libraries(matchstick_runtime PUBLIC "${TORCH_ROOT}/lib/libtorch_cpu.so" "${TORCH_ROOT}/lib/libc10.so")
endif()
add_library(Matchstick::compiler ALIAS matchstick_runtime)
