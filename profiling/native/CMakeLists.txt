# On its own, this builds all that runs beside a model, for one torch, with only a compiler and CMake.
cmake_minimum_required(VERSION 3.21)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(tunebench-native LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  find_package(Threads REQUIRED)
  include(../collector/cmake/Torch.cmake)
  if(NOT TORCH_FOLDER)
    message(FATAL_ERROR "No torch was found. Name an interpreter that has it with -DTUNEBENCH_PYTHON=PATH.")
  endif()
  add_subdirectory(../collector collector)
endif()

add_library(tunebench_torch_headers INTERFACE)
target_include_directories(tunebench_torch_headers SYSTEM INTERFACE "${TORCH_FOLDER}/include")
# As libtorch was built: RecordFunction has another layout without it.
target_compile_definitions(tunebench_torch_headers INTERFACE NDEBUG)
cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
target_include_directories(tunebench_torch_headers INTERFACE "${root}")

add_executable(tunebench-native main.cpp model.cpp session.cpp torch_version.cpp tracer.cpp)
set_source_files_properties(torch_version.cpp PROPERTIES COMPILE_DEFINITIONS BUILT_FOR_TORCH="${TORCH_VERSION}")
target_link_directories(tunebench-native PRIVATE "${TORCH_FOLDER}/lib")
# No symbol of libtorch.so is used, but it is what loads the CUDA half.
target_link_libraries(tunebench-native PRIVATE tunebench_torch_headers tunebench_offline ${CMAKE_DL_LIBS}
  -Wl,--no-as-needed torch torch_cpu c10)
# Once installed, it finds torch's libraries through the worker that starts it.
set_target_properties(tunebench-native PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${TUNEBENCH_NATIVE_FOLDER}")
install(TARGETS tunebench-native RUNTIME DESTINATION lib/tunebench)

# Read without starting the runner, which another version's libraries may not even load.
add_custom_command(TARGET tunebench-native POST_BUILD VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E echo "${TORCH_VERSION}" > "${TUNEBENCH_NATIVE_FOLDER}/torch-version.txt")
install(FILES "${TUNEBENCH_NATIVE_FOLDER}/torch-version.txt" DESTINATION lib/tunebench)

add_custom_target(self-test USES_TERMINAL VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${root}/profiling/python/src"
    "TUNEBENCH_NATIVE_FOLDER=${TUNEBENCH_NATIVE_FOLDER}"
    "${TORCH_PYTHON}" -m tunebench_runner.self_test.main --out "${CMAKE_BINARY_DIR}/self-test-results")
add_dependencies(self-test tunebench-native)

if(NOT CUDA_HEADER_FOLDERS)
  return()
endif()
set_source_files_properties(tracer.cpp PROPERTIES COMPILE_DEFINITIONS HAVE_NVTX)
target_link_libraries(tunebench-native PRIVATE tunebench_cuda_headers)

# Its symbols stay undefined until the runner loads it, so the runner also works with a CPU build of torch.
add_library(tunebench_cuda_graph MODULE cuda_graph.cpp)
target_link_libraries(tunebench_cuda_graph PRIVATE tunebench_torch_headers tunebench_cuda_headers)
target_compile_definitions(tunebench_cuda_graph PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
set_target_properties(tunebench_cuda_graph PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${TUNEBENCH_NATIVE_FOLDER}")
install(TARGETS tunebench_cuda_graph LIBRARY DESTINATION lib/tunebench)
add_dependencies(self-test tunebench_collector tunebench_cuda_graph)
