# These are loaded into every process of a simulated run. So they bring their own C++ library, and export none of it.
function(add_stand_in target file)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX "" UNITY_BUILD ON)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -s -Wl,--gc-sections
                      -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

add_stand_in(simulated_cuda libcuda.so.1 cubin.cc device.cc driver_api.cc libraries.cc runtime_api.cc)
add_stand_in(simulated_nvml libnvidia-ml.so.1 nvml.cc)
target_compile_options(simulated_cuda PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-attribute-alias>)
add_executable(nvidia-smi nvidia_smi.cc)
install(TARGETS simulated_cuda simulated_nvml nvidia-smi DESTINATION matchstick/native/simulator)
