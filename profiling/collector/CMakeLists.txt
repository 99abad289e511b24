# Uses nothing but the C++ library and NVIDIA's headers, so that it builds on a bare GPU node.
cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")

file(GLOB offline_sources CONFIGURE_DEPENDS offline/*.cpp "${root}/core/trace/nvtx/*.cpp")
add_library(tunebench_offline STATIC ${offline_sources})
target_include_directories(tunebench_offline PUBLIC "${root}")

if(NOT CUDA_HEADER_FOLDERS)
  return()
endif()

add_library(tunebench_cuda_headers INTERFACE)
target_include_directories(tunebench_cuda_headers SYSTEM INTERFACE ${CUDA_HEADER_FOLDERS})
target_link_libraries(tunebench_cuda_headers INTERFACE ${CMAKE_DL_LIBS} Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tunebench_collector SHARED ${sources})
target_link_libraries(tunebench_collector PRIVATE tunebench_offline tunebench_cuda_headers)
# It is loaded into other people's programs, which may bring an older libstdc++, and must outlast a dlclose.
target_link_options(tunebench_collector PRIVATE
  -static-libstdc++ LINKER:-z,nodelete "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(tunebench_collector PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${TUNEBENCH_NATIVE_FOLDER}")
target_compile_options(tunebench_collector PRIVATE -fno-semantic-interposition)
install(TARGETS tunebench_collector LIBRARY DESTINATION lib/tunebench)
install(FILES tunebench_collector.h TYPE INCLUDE)

# The copy that packages carry to other systems. Zig's compiler can link against a glibc older than this machine's.
set(portable "${CMAKE_BINARY_DIR}/portable/libtunebench_collector.so")
list(TRANSFORM CUDA_HEADER_FOLDERS PREPEND -isystem OUTPUT_VARIABLE cuda_headers)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h "${root}/core/trace/nvtx/*.h")
add_custom_command(OUTPUT "${portable}" VERBATIM DEPENDS ${sources} ${offline_sources} ${headers} exports.map
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${CMAKE_BINARY_DIR}/portable"
  COMMAND "${TORCH_PYTHON}" -m ziglang c++ -target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.2.28 -std=c++20 -O2 -w -s -fPIC -shared
    "-I${root}" ${cuda_headers} ${sources} ${offline_sources} -o "${portable}" -Wl,-z,nodelete -Wl,-z,defs
    -Wl,-soname,libtunebench_collector.so "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_custom_target(portable_collector DEPENDS "${portable}")
