# Shape rules, which the minifier links too.
file(GLOB fake_sources CONFIGURE_DEPENDS symbolic/*.cc fake/*.cc)
add_library(matchstick_fake STATIC ${fake_sources})
compile_by_folder(matchstick_fake)
target_link_libraries(matchstick_fake PUBLIC matchstick_ir)
set_target_properties(matchstick_support matchstick_ir matchstick_fake PROPERTIES POSITION_INDEPENDENT_CODE ON)

foreach(prelude scalars special cpu vectors cuda threads)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS codegen/prelude/${prelude}.inc)
  file(READ codegen/prelude/${prelude}.inc PRELUDE_${prelude})
endforeach()
configure_file(codegen/preludes.h.in ${PROJECT_BINARY_DIR}/generated/compiler/codegen/preludes.h @ONLY)

# All but runtime/, which links LibTorch and so is built on the user's machine, for the user's torch. The headers that
# it includes from here use the standard library alone.
file(GLOB compiler_sources CONFIGURE_DEPENDS guards/*.cc passes/*.cc loops/*.cc codegen/*.cc codegen/*/*.cc
     routines/*.cc driver/*.cc)
list(FILTER compiler_sources EXCLUDE REGEX "routines/blocks.cc$")
add_library(matchstick_compiler SHARED ${compiler_sources})
compile_by_folder(matchstick_compiler)
set_source_files_properties(routines/order.cc PROPERTIES COMPILE_OPTIONS -O2)

# The routines' vector code is built once for each size of vector, with the flags that ChooseIsa gives to kernels.
function(add_blocks bytes)
  add_library(matchstick_blocks${bytes} OBJECT routines/blocks.cc)
  set_target_properties(matchstick_blocks${bytes} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(matchstick_blocks${bytes} PRIVATE MATCHSTICK_VECTOR_BYTES=${bytes})
  target_compile_options(matchstick_blocks${bytes} PRIVATE -O2 -ffp-contract=fast -fno-strict-aliasing -Wno-psabi ${ARGN})
  target_link_libraries(matchstick_compiler PRIVATE matchstick_blocks${bytes})
endfunction()
add_blocks(16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  add_blocks(32 -mavx2 -mfma -mf16c)
  add_blocks(64 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mbmi2)
endif()

target_include_directories(matchstick_compiler PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_options(matchstick_compiler PRIVATE -fno-semantic-interposition)
target_link_libraries(matchstick_compiler PRIVATE matchstick_fake matchstick_support absl::flat_hash_map
                                                  absl::inlined_vector Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
# It shares a process with other libraries, which may have an Abseil or a nlohmann_json of their own.
target_link_options(matchstick_compiler PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# Debian's Abseil archives cannot go into a shared library, so its shared ones travel beside this. An RPATH, unlike a
# RUNPATH, serves what they load in turn.
target_link_options(matchstick_compiler PRIVATE -Wl,--as-needed,--disable-new-dtags)
set_target_properties(matchstick_compiler PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS matchstick_compiler RUNTIME_DEPENDENCIES PRE_INCLUDE_REGEXES absl PRE_EXCLUDE_REGEXES . LIBRARY
                DESTINATION matchstick/native)
install(DIRECTORY . DESTINATION matchstick/native/include/compiler FILES_MATCHING PATTERN *.h REGEX "runtime/.*\\.cc$")
install(DIRECTORY ../ir DESTINATION matchstick/native/include FILES_MATCHING PATTERN *.h)
install(FILES MatchstickConfig.cmake DESTINATION matchstick/native/cmake)
