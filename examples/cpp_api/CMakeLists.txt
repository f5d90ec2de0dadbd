#   cmake -S examples/cpp_api -B build/example -DMatchstick_DIR=$(python -m matchstick.backend --cmake-dir)
#   cmake --build build/example && build/example/variance
cmake_minimum_required(VERSION 3.22)
project(variance LANGUAGES CXX)

find_package(Matchstick REQUIRED)
add_executable(variance variance.cc)
target_link_libraries(variance PRIVATE Matchstick::compiler)
