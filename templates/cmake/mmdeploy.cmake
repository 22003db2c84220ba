# Builds fused kernels into an unedited MMDeploy checkout. See docs/sdk.md.
#
#   cmake ... -DCMAKE_PROJECT_MMDeploy_INCLUDE=<this file> -DFUSEGEN_SOURCES=<path>;...

set(FUSEGEN_SOURCES "" CACHE STRING "Exported models, configs or zoos to generate kernels for")
set(FUSEGEN_OPTIONS "" CACHE STRING "Options for fusegen extract, as a list")

if(NOT MMDEPLOY_BUILD_SDK)
  message(FATAL_ERROR "fusegen: kernels are part of the SDK. Pass -DMMDEPLOY_BUILD_SDK=ON.")
endif()
if(FUSEGEN_SOURCES STREQUAL "")
  message(FATAL_ERROR "fusegen: name the models to fuse with -DFUSEGEN_SOURCES=<path>. "
    "It takes what `fusegen extract` takes, separated by semicolons.")
endif()
set(MMDEPLOY_ELENA_FUSION ON CACHE BOOL "Switched on by fusegen" FORCE)

set(fusegen_DIR "${CMAKE_CURRENT_LIST_DIR}")
find_package(fusegen REQUIRED CONFIG NO_CMAKE_FIND_ROOT_PATH)

# The kernels join a target that does not exist yet, and CMake 3.14 cannot defer a call. So the
# second half runs from the project() call of a module that every SDK build adds later.
set(CMAKE_PROJECT_mmdeploy_net_module_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/mmdeploy_module.cmake")
