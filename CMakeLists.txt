cmake_minimum_required(VERSION 3.25)
project(tunebench VERSION 0.1.0 LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "Building tunebench needs a C++20 compiler: `sudo apt install g++`, or `sudo dnf install gcc-c++`. "
                      "Without root, install the Linux wheel, which needs none.")
endif()
enable_language(CXX)

option(TUNEBENCH_GUI "Build the window, which needs Qt 6 and QCustomPlot" ON)
option(TUNEBENCH_TESTS "Build the tests and benchmarks, which need the window" ${TUNEBENCH_GUI})
option(TUNEBENCH_SANITIZE "Build with ASan, UBSan and libFuzzer's counters, which need clang" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

# One target for each layer: the link graph keeps lower layers from using upper ones.
add_subdirectory(core)
add_subdirectory(profiling)
add_subdirectory(resources)
if(TUNEBENCH_GUI)
  add_subdirectory(ui)
endif()
add_subdirectory(app)
if(TUNEBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
