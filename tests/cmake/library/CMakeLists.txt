cmake_minimum_required(VERSION 3.14)
project(program C CXX)

find_package(fusegen REQUIRED)
fusegen_add_library(detector SOURCE "my configs/detector.py")
fusegen_add_library(bytes SOURCE "my configs/detector.py" OPTIONS --dtype uint8 --layout nhwc)

add_executable(program program.c)
target_link_libraries(program PRIVATE detector bytes)
