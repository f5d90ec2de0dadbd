cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(matchstick VERSION ${version} LANGUAGES NONE)
include(cmake/requirements.cmake)

option(MATCHSTICK_TESTS "Build the C++ tests" OFF)
option(MATCHSTICK_FUZZ "Build the fuzzer, with Clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The engine waits on trials nearly all the time, so a faster build is worth more than -O3.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})

# Each folder is compiled as one unit: most of a file's cost is the headers that it shares with its neighbours.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(matchstick_support STATIC ${support_sources})
compile_by_folder(matchstick_support)
# Only text.cc needs RE2. As an object of its own it stays out of the compiler's library, which must not need RE2.
set_source_files_properties(support/text.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Boost leaves its vfork launcher out unless told, since POSIX has dropped vfork. Linux has not.
target_compile_definitions(matchstick_support PRIVATE BOOST_PROCESS_USE_STD_FS BOOST_POSIX_HAS_VFORK=1)
target_link_libraries(
  matchstick_support
  PUBLIC absl::statusor absl::strings nlohmann_json::nlohmann_json
  PRIVATE Boost::headers PkgConfig::re2 Threads::Threads)

file(GLOB ir_sources CONFIGURE_DEPENDS ir/*.cc)
add_library(matchstick_ir STATIC ${ir_sources})
compile_by_folder(matchstick_ir)
target_link_libraries(matchstick_ir PUBLIC absl::flat_hash_set absl::status absl::strings nlohmann_json::nlohmann_json)
add_subdirectory(compiler)
add_subdirectory(simulator)

set(templates launcher_templates/minifier_launcher.py launcher_templates/repro.py.in launcher_templates/matchstick_fixes.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
file(READ launcher_templates/minifier_launcher.py LAUNCHER_TEMPLATE)
file(READ launcher_templates/repro.py.in REPRO_TEMPLATE)
file(READ launcher_templates/matchstick_fixes.py FIXES_TEMPLATE)
configure_file(minifier/emit/templates.h.in generated/minifier/emit/templates.h @ONLY)

file(GLOB minifier_sources CONFIGURE_DEPENDS minifier/*/*.cc)
list(FILTER minifier_sources EXCLUDE REGEX "capture/probe.cc$")
add_library(matchstick_minifier STATIC ${minifier_sources})
compile_by_folder(matchstick_minifier)
target_include_directories(matchstick_minifier PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(matchstick_minifier PRIVATE MATCHSTICK_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  matchstick_minifier
  PUBLIC matchstick_fake matchstick_support absl::flat_hash_map absl::str_format absl::time
  PRIVATE Boost::program_options PkgConfig::re2 ZLIB::ZLIB EXPAT::EXPAT Threads::Threads)

add_executable(matchstick tools/matchstick.cc)
set_target_properties(matchstick PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
include(cmake/self_contained.cmake)
link_self_contained(matchstick matchstick_minifier matchstick_fake matchstick_ir matchstick_support)
target_link_libraries(matchstick PRIVATE matchstick_minifier)

# Loaded into the user's process, so it links nothing but the standard library and exports only its own functions.
add_library(matchstick_probe MODULE minifier/capture/probe.cc minifier/case/secrets.cc minifier/case/variables.cc
                                    minifier/checks/comparison.cc minifier/checks/timing.cc
                                    minifier/sandbox/descendants.cc)
set_target_properties(matchstick_probe PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

install(TARGETS matchstick matchstick_probe DESTINATION matchstick/native)
install(FILES launcher_templates/minifier_launcher.py DESTINATION matchstick/native RENAME launcher.txt)
install(DIRECTORY corpus DESTINATION matchstick/native PATTERN __pycache__ EXCLUDE)
install(FILES python/matchstick.pth DESTINATION .)

if(MATCHSTICK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MATCHSTICK_FUZZ)
  add_subdirectory(tools/fuzz)
endif()
