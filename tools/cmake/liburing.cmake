# Defines weft::liburing if liburing, which has no CMake package, is found. Installed with weft.
if(NOT TARGET weft::liburing)
  find_library(WEFT_LIBURING_LIBRARY uring)
  mark_as_advanced(WEFT_LIBURING_LIBRARY)
  if(WEFT_LIBURING_LIBRARY)
    add_library(weft::liburing UNKNOWN IMPORTED)
    set_target_properties(weft::liburing PROPERTIES IMPORTED_LOCATION "${WEFT_LIBURING_LIBRARY}")
  endif()
endif()
