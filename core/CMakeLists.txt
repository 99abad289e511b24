file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tunebench_core STATIC ${sources})
target_include_directories(tunebench_core PUBLIC "${PROJECT_SOURCE_DIR}" PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tunebench_core
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE PkgConfig::YAML PkgConfig::ISAL PkgConfig::NETTLE PkgConfig::PCRE2
          nlohmann_json::nlohmann_json simdjson::simdjson SQLite::SQLite3)
set_source_files_properties(base/installation.cpp PROPERTIES COMPILE_DEFINITIONS TUNEBENCH_VERSION="${PROJECT_VERSION}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS settings/builtin_capabilities.json)
file(READ settings/builtin_capabilities.json capabilities)
file(CONFIGURE OUTPUT builtin_capabilities.inc CONTENT "R\"json(@capabilities@)json\"" @ONLY)
