# Installs the headers, the libraries, and their descriptions for CMake and for pkg-config. No path
# in them is absolute, so the installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/weft")
set(overlay_dir weft/sched/overlay)
target_include_directories(weft SYSTEM INTERFACE
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/${overlay_dir}>")

# What each .pc file says besides its own library. A static library's needs are stated outright,
# since few pass --static to pkg-config.
file(RELATIVE_PATH pc_includedir
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(pc_cflags_weft
  "-I\${includedir} -isystem \${includedir}/${overlay_dir} -pthread -fstack-clash-protection")
set(pc_libs_weft -pthread)
if(NOT weft_libbacktrace)
  string(APPEND pc_libs_weft " -rdynamic -ldl")
elseif(NOT BUILD_SHARED_LIBS)
  string(APPEND pc_libs_weft " -lbacktrace")
endif()
if(NOT BUILD_SHARED_LIBS)
  set(pc_requires_weft "liburing >= 2.3")
  set(pc_requires_tls openssl)
  set(pc_requires_http zlib)
  if(weft_has_nghttp2)
    list(APPEND pc_requires_http libnghttp2)
  endif()
endif()

foreach(component IN LISTS weft_components)
  get_target_property(target weft::${component} ALIASED_TARGET)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${target} EXPORT weft-${component}
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT weft-${component} FILE ${component}-target.cmake NAMESPACE weft::
    DESTINATION "${package_dir}")

  get_target_property(headers ${target} SOURCES)
  list(FILTER headers INCLUDE REGEX "\\.h$")
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/weft/${folder}")
  endforeach()

  get_target_property(used ${target} WEFT_USES)
  set(pc_requires ${pc_requires_${component}})
  if(used)
    get_target_property(used weft::${used} ALIASED_TARGET)
    list(PREPEND pc_requires "${used} = ${weft_VERSION}")
  endif()
  list(JOIN pc_requires ", " pc_requires)
  set(pc_cflags "${pc_cflags_${component}}")
  set(pc_libs "${pc_libs_${component}}")
  configure_file("${CMAKE_CURRENT_LIST_DIR}/weft.pc.in" ${target}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${target}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

configure_file("${CMAKE_CURRENT_LIST_DIR}/weft-config.cmake.in" package/weft-config.cmake @ONLY)
write_basic_package_version_file(package/weft-config-version.cmake
  VERSION ${weft_VERSION} COMPATIBILITY SameMinorVersion)
install(
  FILES
    "${PROJECT_BINARY_DIR}/package/weft-config.cmake"
    "${PROJECT_BINARY_DIR}/package/weft-config-version.cmake"
    "${CMAKE_CURRENT_LIST_DIR}/liburing.cmake"
    "${CMAKE_CURRENT_LIST_DIR}/nghttp2.cmake"
  DESTINATION "${package_dir}")
