# Programs that the pytest files here and `./dev bench` run.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
include_directories("${PROJECT_SOURCE_DIR}")
link_libraries(tunebench_cuda_headers)

file(GLOB doubles CONFIGURE_DEPENDS doubles/*.cpp)
add_library(nvidia_double SHARED ${doubles})

add_executable(collector_bench collector_bench.cpp)
target_link_libraries(collector_bench PRIVATE nvidia_double tunebench_collector benchmark::benchmark)

# The collector and the double again, with every access watched.
file(GLOB collector CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/profiling/collector/*.cpp")
add_library(collector_tsan SHARED ${collector} ${doubles})
target_link_libraries(collector_tsan PRIVATE tunebench_offline)
target_compile_options(collector_tsan PUBLIC -fsanitize=thread -O1)
target_link_options(collector_tsan PUBLIC -fsanitize=thread)
set_target_properties(collector_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(collector_stress collector_stress.cpp)
target_link_libraries(collector_stress PRIVATE collector_tsan)
