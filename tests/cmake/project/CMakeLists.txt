# A user's project. The kernels reach the program by two paths, each through a static library.
cmake_minimum_required(VERSION 3.14)
project(user CXX ${LANGUAGES})

find_package(fusegen 0.1 REQUIRED)
fusegen_add_kernels(kernels SOURCES ${MODELS} OPTIONS ${OPTIONS} INCLUDE_DIRECTORIES "${SDK_STUB}")

file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/library.cpp" CONTENT "")
add_executable(list_kernels ../list_kernels.cpp)
target_include_directories(list_kernels PRIVATE "${SDK_STUB}")
foreach(library first second)
  add_library(${library} STATIC "${CMAKE_BINARY_DIR}/library.cpp")
  target_link_libraries(${library} PRIVATE kernels)
  target_link_libraries(list_kernels PRIVATE ${library})
endforeach()
