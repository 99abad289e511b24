tunebench_share("${CMAKE_CURRENT_SOURCE_DIR}/examples" examples)
