# fusegen_add_library(<name> SOURCE <path> [DEVICES cpu|cuda...] [OPTIONS <option of fusegen build>...])
#
# Adds the static library <name>, with the header <name>.h and the functions <name>_run and so on.
function(fusegen_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE" "DEVICES;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR "${arg_SOURCE}" STREQUAL "")
    message(FATAL_ERROR
      "Usage: fusegen_add_library(<name> SOURCE <path> [DEVICES ...] [OPTIONS ...])")
  endif()
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT "CXX" IN_LIST languages)
    message(FATAL_ERROR "fusegen: the kernels are C++, so call enable_language(CXX) first.")
  endif()
  _fusegen_device_option(device ${arg_DEVICES})
  set(output "${CMAKE_CURRENT_BINARY_DIR}/fusegen/${name}")
  _fusegen_run(sources build "${output}"
    ${arg_OPTIONS} --name ${name} --device ${device} -- "${arg_SOURCE}")

  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  _fusegen_require_standard(${name})
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${output}>")

  find_package(Threads)
  if(Threads_FOUND)
    target_link_libraries(${name} PRIVATE ${CMAKE_THREAD_LIBS_INIT})
  else()
    target_compile_definitions(${name} PRIVATE FUSEGEN_NO_THREADS)
  endif()
endfunction()
