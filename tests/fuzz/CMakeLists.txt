# One program for each *_fuzz.cpp. Its test replays tests/data/fuzz/NAME: the seeds, and each input that once failed.
file(GLOB files CONFIGURE_DEPENDS *_fuzz.cpp)
if(NOT TUNEBENCH_SANITIZE) # only compiled, for the linters
  add_library(fuzz_targets OBJECT ${files})
  target_link_libraries(fuzz_targets PRIVATE tunebench_host)
  return()
endif()

foreach(file IN LISTS files)
  cmake_path(GET file STEM program)
  string(REPLACE _fuzz "" name ${program})
  add_executable(${program} "${file}")
  target_link_libraries(${program} PRIVATE tunebench_host -fsanitize=fuzzer)
  add_test(NAME fuzz/${name} COMMAND ${program} -runs=0 "${PROJECT_SOURCE_DIR}/tests/data/fuzz/${name}")
endforeach()
