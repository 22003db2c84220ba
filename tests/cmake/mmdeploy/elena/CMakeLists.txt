project(mmdeploy_elena_transform_impl CXX)
file(GLOB kernels cpu_kernel/*.cpp)
add_executable(${PROJECT_NAME} ../../list_kernels.cpp ${kernels})
target_include_directories(${PROJECT_NAME} PRIVATE "${SDK_STUB}")
set_target_properties(${PROJECT_NAME} PROPERTIES
  OUTPUT_NAME list_kernels RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
