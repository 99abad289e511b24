set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# GCC 12 reports -Wrestrict, falsely, inside std::string's operator+.
add_compile_options(-Wall -Wextra -Wpedantic $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
add_compile_definitions(_GLIBCXX_ASSERTIONS)

if(TUNEBENCH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, another checkout hits the same entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Compiles each folder of a target as one unit. Most of a small file's time goes on headers and on templates that its
# neighbours instantiate too. Names in anonymous namespaces must therefore be unique within a folder.
# With WHOLE, the target is one unit.
function(tunebench_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    if("WHOLE" IN_LIST ARGN)
      set(group ${target})
    endif()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Programs find these at ../share/tunebench, in the build folder as in an installation.
function(tunebench_share source name)
  cmake_path(GET name PARENT_PATH parent)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/tunebench/${parent}")
  file(CREATE_LINK "${source}" "${PROJECT_BINARY_DIR}/share/tunebench/${name}" SYMBOLIC)
  install(DIRECTORY "${source}/" DESTINATION "share/tunebench/${name}"
          PATTERN __pycache__ EXCLUDE PATTERN *.egg-info EXCLUDE)
endfunction()
