# Built against the installed package, as a user's project would be.
cmake_minimum_required(VERSION 3.22)
project(cpp_api_tests LANGUAGES CXX)

find_package(GTest REQUIRED)
find_package(Matchstick REQUIRED)
add_executable(api_test api_test.cc)
target_compile_options(api_test PRIVATE -g1)
target_link_libraries(api_test PRIVATE Matchstick::compiler GTest::gmock GTest::gtest_main)
add_subdirectory(../../../examples/cpp_api example)
