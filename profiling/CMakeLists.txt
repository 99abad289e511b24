file(GLOB sources CONFIGURE_DEPENDS host/*.cpp)
add_library(tunebench_host STATIC ${sources})
target_link_libraries(tunebench_host PUBLIC tunebench_core)

tunebench_share("${CMAKE_CURRENT_SOURCE_DIR}/python/src" python)
