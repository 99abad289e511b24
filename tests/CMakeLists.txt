set(CMAKE_AUTOMOC ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# One program for each FOLDER/*_test.cpp.
function(tunebench_tests folder)
  file(GLOB files CONFIGURE_DEPENDS "${folder}/*_test.cpp")
  add_custom_target(${folder}_tests)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    add_executable(${name} "${file}")
    target_link_libraries(${name} PRIVATE Qt6::Test rapidcheck ${ARGN})
    add_dependencies(${folder}_tests ${name})
    add_test(NAME ${folder}/${name} COMMAND ${name})
    # Paths come through the environment: compiled in, they would defeat ccache in another checkout.
    set_tests_properties(${folder}/${name} PROPERTIES ENVIRONMENT
      "QT_QPA_PLATFORM=offscreen;QTEST_FUNCTION_TIMEOUT=900000;RC_PARAMS=seed=1;TUNEBENCH_SOURCE=${PROJECT_SOURCE_DIR}")
  endforeach()
endfunction()

tunebench_tests(core tunebench_core)
set_tests_properties(core/search_test PROPERTIES COST 100) # the slowest starts first
add_subdirectory(fuzz)
if(TUNEBENCH_SANITIZE)
  return()
endif()

tunebench_tests(ui tunebench_ui tunebench_host)
add_dependencies(ui_tests programs)

# Started by the tests in that folder, once their servers are up.
add_executable(cluster_window cluster/cluster_window.cpp)
target_link_libraries(cluster_window PRIVATE tunebench_ui tunebench_host Qt6::Test)
# A window sends Slurm the command line that is beside it.
file(CREATE_LINK ../bin/tunebench "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tunebench" SYMBOLIC)

add_executable(screenshots ui/screenshots.cpp)
target_link_libraries(screenshots PRIVATE tunebench_ui tunebench_host Qt6::Test)

# One program for each FOLDER/*_bench.cpp.
function(tunebench_benchmarks folder)
  file(GLOB files CONFIGURE_DEPENDS "${folder}/*_bench.cpp")
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    add_executable(${name} "${file}")
    target_link_libraries(${name} PRIVATE benchmark::benchmark ${ARGN})
  endforeach()
endfunction()

tunebench_benchmarks(bench tunebench_core)
tunebench_benchmarks(bench/ui tunebench_ui)
