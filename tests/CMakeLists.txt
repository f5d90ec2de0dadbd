find_package(GTest REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc compiler/*.cc minifier/*.cc)
add_executable(matchstick_tests EXCLUDE_FROM_ALL ${test_sources} ../simulator/cubin.cc ../simulator/device.cc)
compile_by_folder(matchstick_tests)
target_compile_options(matchstick_tests PRIVATE -O0)
target_compile_definitions(matchstick_tests PRIVATE MATCHSTICK_TEST_PYTHON="${PROJECT_SOURCE_DIR}/.venv/bin/python")
target_link_libraries(matchstick_tests PRIVATE matchstick_minifier matchstick_compiler GTest::gmock)
add_test(NAME matchstick_tests COMMAND matchstick_tests)
