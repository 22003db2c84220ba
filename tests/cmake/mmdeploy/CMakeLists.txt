# Stands in for MMDeploy's build: the names and the order that the hook relies on.
cmake_minimum_required(VERSION 3.14)
project(MMDeploy CXX)
set(CMAKE_CXX_STANDARD 17)
option(MMDEPLOY_BUILD_SDK "" OFF)
option(MMDEPLOY_ELENA_FUSION "" OFF)
set(MMDEPLOY_TARGET_DEVICES cpu CACHE STRING "")

if(MMDEPLOY_ELENA_FUSION)
  add_subdirectory(elena)
endif()
add_subdirectory(net)
