file(GLOB_RECURSE sources CONFIGURE_DEPENDS host/*.cpp)
add_library(tunebench_host STATIC ${sources})
tunebench_unity(tunebench_host WHOLE)
target_link_libraries(tunebench_host PUBLIC tunebench_core)

tunebench_share("${CMAKE_CURRENT_SOURCE_DIR}/python/src" python)

if(NOT TUNEBENCH_SANITIZE) # what runs inside an unsanitized Python is left out
  include(collector/cmake/Torch.cmake)
endif()
add_subdirectory(collector)
if(TORCH_FOLDER)
  add_subdirectory(native)
endif()
target_link_libraries(tunebench_host PUBLIC tunebench_offline PRIVATE PkgConfig::ISAL)

# `tunebench build-native` builds these again for another torch.
tunebench_share("${CMAKE_CURRENT_SOURCE_DIR}/collector" profiling/collector)
tunebench_share("${CMAKE_CURRENT_SOURCE_DIR}/native" profiling/native)
tunebench_share("${PROJECT_SOURCE_DIR}/core/trace/nvtx" core/trace/nvtx)

if(TUNEBENCH_TESTS AND CUDA_HEADER_FOLDERS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tests/profiling" "${PROJECT_BINARY_DIR}/tests/profiling")
endif()
