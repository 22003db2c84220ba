# find_package(fusegen) loads this file. See docs/sdk.md.

if(CMAKE_VERSION VERSION_LESS 3.14)
  set(fusegen_FOUND FALSE)
  set(fusegen_NOT_FOUND_MESSAGE "fusegen needs CMake 3.14 or newer.")
  return()
endif()

# Prefer the program of the Python environment that holds this file, which need not be active.
find_program(FUSEGEN_EXECUTABLE fusegen
  HINTS
    "${CMAKE_CURRENT_LIST_DIR}/../../../../../.." # PREFIX/lib/python3.x/site-packages
    "${CMAKE_CURRENT_LIST_DIR}/../../../../.."    # PREFIX/Lib/site-packages, on Windows
    "${CMAKE_CURRENT_LIST_DIR}/../../.venv"       # a checkout
  PATH_SUFFIXES bin Scripts
  NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH NO_CMAKE_FIND_ROOT_PATH
  DOC "The fusegen program")
if(NOT EXISTS "${FUSEGEN_EXECUTABLE}")
  set(fusegen_FOUND FALSE)
  set(fusegen_NOT_FOUND_MESSAGE
    "The fusegen program was not found. Pass -DFUSEGEN_EXECUTABLE=/path/to/fusegen.")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/kernels.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/library.cmake")
