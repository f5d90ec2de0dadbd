# Makes an executable need nothing on the user's machine but the C and C++ libraries.
# Their archives come before the shared libraries that other targets ask for, which the linker then finds no use for.
function(link_self_contained target)
  get_target_property(abseil absl::base LOCATION)
  get_target_property(boost Boost::program_options LOCATION)
  cmake_path(GET abseil PARENT_PATH abseil_folder)
  cmake_path(GET boost PARENT_PATH boost_folder)
  file(GLOB abseil_archives ${abseil_folder}/libabsl_*.a)
  find_library(BOOST_ARCHIVE libboost_program_options.a HINTS ${boost_folder})
  find_library(RE2_ARCHIVE libre2.a HINTS ${re2_LIBRARY_DIRS})
  if(NOT abseil_archives OR NOT BOOST_ARCHIVE OR NOT RE2_ARCHIVE)
    message(WARNING "Abseil, Boost or RE2 has no static library here, so ${target} will need the shared ones to run")
    return()
  endif()
  target_link_libraries(${target} PRIVATE -Wl,--start-group ${ARGN} ${RE2_ARCHIVE} ${BOOST_ARCHIVE} ${abseil_archives}
                                          -Wl,--end-group)
  target_link_options(${target} PRIVATE -Wl,--as-needed)
endfunction()
