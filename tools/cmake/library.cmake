# How a library is made from folders of the tree.

# Before 1.0, each minor version may break the one before.
string(REGEX MATCH "^[0-9]+\\.[0-9]+" weft_abi_version "${weft_VERSION}")
set(weft_components "")

# <weft/...> resolves through links in this folder. Bazel would take them for more packages, unless
# it finds a file of this name.
set(weft_include_dir "${PROJECT_BINARY_DIR}/include")
file(WRITE
  "${weft_include_dir}/weft/DONT_FOLLOW_SYMLINKS_WHEN_TRAVERSING_THIS_DIRECTORY_VIA_A_RECURSIVE_TARGET_PATTERN"
  "")
foreach(entry weft.h core sched io)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${entry}" "${weft_include_dir}/weft/${entry}" SYMBOLIC)
endforeach()

# weft_library(COMPONENT PATHS file_or_folder... [EXCEPT regex] [USES component])
# Makes weft::COMPONENT, and adds it to weft_components.
function(weft_library component)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT;USES" PATHS)
  set(files "")
  foreach(path IN LISTS arg_PATHS)
    if(IS_DIRECTORY "${PROJECT_SOURCE_DIR}/${path}")
      file(GLOB_RECURSE path RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS
        "${path}/*.h" "${path}/*.cc" "${path}/*.S")
    endif()
    list(APPEND files ${path})
  endforeach()
  if(arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX "${arg_EXCEPT}")
  endif()

  # Each subject is one unit, since parsing the standard headers is most of a file's cost.
  foreach(file IN LISTS files)
    if(file MATCHES "^(.*)/[^/]*\\.cc$")
      string(REPLACE /internal "" folder "${CMAKE_MATCH_1}")
      string(MAKE_C_IDENTIFIER "${folder}" folder)
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${folder})
    endif()
  endforeach()

  string(REPLACE weft_weft weft target weft_${component})
  add_library(${target} ${files})
  add_library(weft::${component} ALIAS ${target})
  set(weft_components ${weft_components} ${component} PARENT_SCOPE)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${component}
    VERSION ${weft_VERSION}
    SOVERSION ${weft_abi_version}
    UNITY_BUILD ${WEFT_UNITY_BUILD}
    UNITY_BUILD_MODE GROUP
    CXX_VISIBILITY_PRESET default
    WEFT_USES "${arg_USES}")
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT WEFT_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()

  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${weft_include_dir}>")
  # No public header includes fmt, so this leaves a program free to use any version of it, or none.
  target_link_libraries(${target} PRIVATE "$<BUILD_INTERFACE:fmt::fmt-header-only>")
  if(arg_USES)
    target_link_libraries(${target} PUBLIC weft::${arg_USES})
  endif()

  # For a parent project that chose neither a build type nor an optimisation level.
  if(NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    target_compile_options(${target} PRIVATE "$<$<CONFIG:>:-O2>")
  endif()
  if(BUILD_SHARED_LIBS OR CMAKE_POSITION_INDEPENDENT_CODE)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>")
  endif()
  if(BUILD_SHARED_LIBS)
    # Its signal handlers and per-thread destructors would outlive a dlclose.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  endif()
endfunction()

# Lets TARGET include one outside file or folder by its name. Its neighbours stay out of reach: they
# may be the headers of another compiler or another C library.
function(weft_borrow_header target path)
  cmake_path(GET path FILENAME name)
  set(folder "${PROJECT_BINARY_DIR}/borrowed/${target}")
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${path}" "${folder}/${name}" SYMBOLIC)
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
endfunction()
