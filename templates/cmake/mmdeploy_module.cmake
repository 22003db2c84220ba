# The second half of mmdeploy.cmake. The kernels become sources of the SDK's own fusion module, so
# they get its flags, and are linked, installed and exported as it is.

function(_fusegen_join_module module)
  if(NOT TARGET ${module})
    message(FATAL_ERROR "fusegen: this MMDeploy has no fusion module (${module}).")
  endif()

  get_target_property(in_checkout ${module} SOURCES)
  list(FILTER in_checkout INCLUDE REGEX "/(cpu|cuda)_kernel/[^/]*$")
  if(in_checkout)
    get_target_property(folder ${module} SOURCE_DIR)
    message(WARNING "fusegen: ${folder} holds kernels of its own. Where one has the tag of a "
      "generated kernel, either may run. Remove them unless you need them.")
  endif()

  set(devices cpu)
  if("cuda" IN_LIST MMDEPLOY_TARGET_DEVICES)
    list(APPEND devices cuda)
  endif()
  set(CMAKE_CURRENT_SOURCE_DIR "${MMDeploy_SOURCE_DIR}") # what relative paths start from
  fusegen_generate_kernels(sources
    SOURCES ${FUSEGEN_SOURCES} DEVICES ${devices} OPTIONS ${FUSEGEN_OPTIONS}
    OUTPUT_DIRECTORY "${MMDeploy_BINARY_DIR}/fusegen")
  target_sources(${module} PRIVATE ${sources})
endfunction()

_fusegen_join_module(mmdeploy_elena_transform_impl)
