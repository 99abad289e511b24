set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tunebench ${cli_sources})
target_link_libraries(tunebench PRIVATE tunebench_host CLI11::CLI11)
install(TARGETS tunebench)
add_custom_target(programs DEPENDS tunebench)

if(TUNEBENCH_GUI)
  add_executable(tunebench-gui gui/main.cpp)
  target_link_libraries(tunebench-gui PRIVATE tunebench_ui tunebench_host)
  install(TARGETS tunebench-gui)
  add_dependencies(programs tunebench-gui)
endif()
