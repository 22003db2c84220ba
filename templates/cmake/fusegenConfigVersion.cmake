# Answers find_package(fusegen VERSION): any release from VERSION on will do.

# A wheel holds the templates inside the package; a checkout holds them beside it.
set(version_file "${CMAKE_CURRENT_LIST_DIR}/../../_version.py")
if(NOT EXISTS "${version_file}")
  set(version_file "${CMAKE_CURRENT_LIST_DIR}/../../fusegen/_version.py")
endif()
file(STRINGS "${version_file}" version_line REGEX "^__version__")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" PACKAGE_VERSION "${version_line}")

if(PACKAGE_VERSION VERSION_GREATER_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
