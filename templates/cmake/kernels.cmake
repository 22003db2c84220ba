# The functions that find_package(fusegen) provides. See docs/sdk.md.
#
# Kernels are generated while CMake configures, because an edited config can change which sources
# exist, and only a new configuration can follow that. Every file that fusegen read is watched, so
# the build reconfigures by itself. Sources are rewritten only on change, so no more is compiled
# than has to be.

# fusegen_generate_kernels(<variable> SOURCES <path>... OUTPUT_DIRECTORY <folder>
#                          [DEVICES cpu|cuda...] [OPTIONS <option of fusegen extract>...])
#
# Sets <variable> to the generated .cpp and .cu files.
function(fusegen_generate_kernels variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT_DIRECTORY" "SOURCES;DEVICES;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fusegen: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if("${arg_SOURCES}" STREQUAL "" OR "${arg_OUTPUT_DIRECTORY}" STREQUAL "")
    message(FATAL_ERROR "fusegen: SOURCES and OUTPUT_DIRECTORY are required.")
  endif()
  get_filename_component(output "${arg_OUTPUT_DIRECTORY}" ABSOLUTE
    BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  _fusegen_device_option(device ${arg_DEVICES})

  _fusegen_run(sources extract "${output}" ${arg_OPTIONS} --device ${device} -- ${arg_SOURCES})
  if(sources STREQUAL "")
    message(FATAL_ERROR "fusegen: no model can be fused, for the reasons above: ${arg_SOURCES}")
  endif()
  set(${variable} "${sources}" PARENT_SCOPE)
endfunction()

# Runs a command of fusegen that writes to <output>, and watches the files that it read. Sets
# <variable> to the sources that it wrote.
function(_fusegen_run variable command output)
  execute_process(
    COMMAND "${FUSEGEN_EXECUTABLE}" ${command} --output "${output}"
      --cmake-list "${output}/sources.cmake" ${ARGN}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status OUTPUT_VARIABLE summary ERROR_VARIABLE errors ENCODING UTF8
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
  if(NOT summary STREQUAL "")
    message(STATUS "fusegen: ${summary}")
  endif()
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${FUSEGEN_EXECUTABLE} ${command} failed (${status}):\n${errors}")
  elseif(NOT errors STREQUAL "")
    message(WARNING "${errors}")
  endif()

  include("${output}/sources.cmake")

  # The build writes into its own folders, so watching one would reconfigure for ever.
  foreach(folder IN LISTS fusegen_folders)
    string(FIND "${folder}/" "${CMAKE_BINARY_DIR}/" position)
    if(NOT position EQUAL 0)
      list(APPEND fusegen_files "${folder}")
    endif()
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fusegen_files})

  list(TRANSFORM fusegen_sources PREPEND "${output}/")
  set(${variable} "${fusegen_sources}" PARENT_SCOPE)
endfunction()

# fusegen_add_kernels(<target> SOURCES <path>... [DEVICES cpu|cuda...] [OPTIONS <option>...]
#                     [INCLUDE_DIRECTORIES <folder>...] [LINK_LIBRARIES <library>...])
#
# Adds <target>, to link, and <target>_objects, which compiles the kernels.
function(fusegen_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ""
    "SOURCES;DEVICES;OPTIONS;INCLUDE_DIRECTORIES;LINK_LIBRARIES")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR "${arg_SOURCES}" STREQUAL "")
    message(FATAL_ERROR "Usage: fusegen_add_kernels(<target> SOURCES <path>... [DEVICES ...] "
      "[OPTIONS ...] [INCLUDE_DIRECTORIES ...] [LINK_LIBRARIES ...])")
  endif()
  fusegen_generate_kernels(sources
    SOURCES ${arg_SOURCES} DEVICES ${arg_DEVICES} OPTIONS ${arg_OPTIONS}
    OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/fusegen/${target}")

  add_library(${target}_objects OBJECT ${sources})
  set_target_properties(${target}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
  _fusegen_require_standard(${target}_objects)
  target_include_directories(${target}_objects PRIVATE ${arg_INCLUDE_DIRECTORIES})
  target_link_libraries(${target}_objects PRIVATE ${arg_LINK_LIBRARIES})

  # Only an archive tells the final link which languages' run-time libraries the objects need.
  set(objects "$<TARGET_OBJECTS:${target}_objects>")
  add_library(${target}_archive STATIC "${objects}")
  target_link_libraries(${target}_archive PRIVATE ${arg_LINK_LIBRARIES})

  # Nothing refers to a kernel but its own static initialiser, so a linker drops it from an
  # archive. Objects named as link items pass through static libraries to the final link instead.
  add_library(${target} INTERFACE)
  target_link_libraries(${target} INTERFACE "${objects}" ${target}_archive)
endfunction()

# The feature cxx_std_17 would also ask for CUDA 17, which CMake knows only from 3.18.
function(_fusegen_require_standard target)
  if("${CMAKE_CXX_STANDARD}" MATCHES "^(98|11|14)?$")
    set_target_properties(${target} PROPERTIES CXX_STANDARD 17)
  endif()
  if("${CMAKE_CUDA_STANDARD}" MATCHES "^(98|03|11)$")
    set_target_properties(${target} PROPERTIES CUDA_STANDARD 14)
  endif()
endfunction()

# Turns a list of devices into the value of --device. The default is every enabled language's.
function(_fusegen_device_option variable)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  set(devices "${ARGN}")
  if(devices STREQUAL "")
    set(devices cpu)
    if("CUDA" IN_LIST languages)
      list(APPEND devices cuda)
    endif()
  endif()
  list(REMOVE_DUPLICATES devices)
  list(SORT devices)

  if(NOT devices MATCHES "^(cpu|cuda|cpu;cuda)$")
    message(FATAL_ERROR "fusegen: DEVICES takes cpu and cuda, not \"${ARGN}\".")
  elseif("cuda" IN_LIST devices AND NOT "CUDA" IN_LIST languages)
    message(FATAL_ERROR "fusegen: DEVICES has cuda, so call enable_language(CUDA) first.")
  endif()
  string(REPLACE "cpu;cuda" both devices "${devices}")
  set(${variable} ${devices} PARENT_SCOPE)
endfunction()
