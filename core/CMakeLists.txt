file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tunebench_core STATIC ${sources})
tunebench_unity(tunebench_core)

# Settings, the protocol's fields and the transforms are declared in Python.
set(generated "${PROJECT_BINARY_DIR}/generated")
set(python "${PROJECT_SOURCE_DIR}/profiling/python/src")
set(parts setting_keys settings_fields study_fields applied_keys message_keys snippet_pieces)
list(TRANSFORM parts REPLACE ".+" "${generated}/\\0.inc")
file(GLOB_RECURSE declarations CONFIGURE_DEPENDS "${python}/tunebench/*.py" "${PROJECT_SOURCE_DIR}/tools/generate/*.py")
add_custom_command(OUTPUT ${parts}
  COMMAND Python3::Interpreter -B -m generate "${python}" "${generated}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tools"
  DEPENDS ${declarations} "${python}/tunebench_runner/protocol/messages.py")
target_sources(tunebench_core PRIVATE ${parts})

# Each backends/NAME_backend.cpp defines NAME_backend().
file(GLOB backends CONFIGURE_DEPENDS backends/*_backend.cpp)
list(TRANSFORM backends REPLACE ".*/(.+)\\.cpp" "BACKEND(\\1)")
list(JOIN backends "\n" backends)
file(CONFIGURE OUTPUT "${generated}/backends.inc" CONTENT "@backends@\n" @ONLY)
target_include_directories(tunebench_core PUBLIC "${PROJECT_SOURCE_DIR}" "${generated}")
target_link_libraries(tunebench_core
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE PkgConfig::YAML PkgConfig::ISAL PkgConfig::NETTLE PkgConfig::PCRE2
          nlohmann_json::nlohmann_json simdjson::simdjson SQLite::SQLite3)
set_source_files_properties(base/installation.cpp PROPERTIES COMPILE_DEFINITIONS TUNEBENCH_VERSION="${PROJECT_VERSION}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS hardware/builtin_capabilities.json)
file(READ hardware/builtin_capabilities.json capabilities)
file(CONFIGURE OUTPUT "${generated}/builtin_capabilities.inc" CONTENT "R\"json(@capabilities@)json\"" @ONLY)
