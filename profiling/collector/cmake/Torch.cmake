# Finds the torch of one interpreter, and NVIDIA's headers. Neither needs nvcc, which torch's own CMake package would.
# Sets TORCH_PYTHON, and TORCH_FOLDER, TORCH_VERSION and CUDA_HEADER_FOLDERS, which are empty where there is none.
include_guard(GLOBAL)

set(TUNEBENCH_PYTHON "" CACHE FILEPATH "The interpreter whose torch the native runner is built for")
set(python "${TUNEBENCH_PYTHON}")
if(NOT python)
  set(python "$ENV{TUNEBENCH_PYTHON}")
endif()
set(python_flags "")
if(SKBUILD)
  set(python_flags -E) # pip hides the environment's packages from a build through PYTHONPATH
  if(NOT python)
    set(python "${Python_EXECUTABLE}")
  endif()
endif()
if(NOT python)
  set(cache "$ENV{XDG_CACHE_HOME}")
  if(NOT cache)
    set(cache "$ENV{HOME}/.cache")
  endif()
  set(python "${cache}/tunebench/venv/bin/python")
  if(NOT EXISTS "${python}")
    set(python python3)
  endif()
endif()

set(TORCH_PYTHON "${python}")

execute_process(
  COMMAND "${python}" ${python_flags} -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE TORCH_FOLDER OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(TORCH_VERSION "")
if(TORCH_FOLDER)
  file(STRINGS "${TORCH_FOLDER}/version.py" line REGEX "^__version__")
  string(REGEX REPLACE ".*['\"](.*)['\"].*" "\\1" TORCH_VERSION "${line}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${TORCH_FOLDER}/version.py")
endif()

# The wheels beside torch match its CUDA version, so they come before a Toolkit. They lack crt/, which Triton's has.
set(hints "")
if(TORCH_FOLDER)
  file(GLOB hints "${TORCH_FOLDER}/../nvidia/*/include")
  list(APPEND hints "${TORCH_FOLDER}/../triton/backends/nvidia/include")
endif()
foreach(toolkit "$ENV{CUDA_HOME}" /usr/local/cuda)
  list(APPEND hints "${toolkit}/include" "${toolkit}/extras/CUPTI/include")
endforeach()
set(CUDA_HEADER_FOLDERS "")
foreach(header cuda_runtime_api.h cupti_activity.h nvtx3/nvToolsExt.h crt/host_defines.h)
  unset(folder)
  find_path(folder "${header}" HINTS ${hints} NO_CACHE)
  if(NOT folder)
    message(WARNING "Without ${header}, the collector and the CUDA graph module are not built. "
                    "Install a CUDA build of torch, or set CUDA_HOME to a CUDA Toolkit.")
    set(CUDA_HEADER_FOLDERS "")
    break()
  endif()
  list(APPEND CUDA_HEADER_FOLDERS "${folder}")
endforeach()
list(REMOVE_DUPLICATES CUDA_HEADER_FOLDERS)

# Everything that runs beside a model goes into one folder.
set(TUNEBENCH_NATIVE_FOLDER "${CMAKE_BINARY_DIR}/lib/tunebench")
