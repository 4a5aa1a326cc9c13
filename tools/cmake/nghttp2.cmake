# Defines weft::nghttp2 if nghttp2, which has no CMake package, is found. Installed with weft.
if(NOT TARGET weft::nghttp2)
  find_library(WEFT_NGHTTP2_LIBRARY nghttp2)
  mark_as_advanced(WEFT_NGHTTP2_LIBRARY)
  if(WEFT_NGHTTP2_LIBRARY)
    add_library(weft::nghttp2 UNKNOWN IMPORTED)
    set_target_properties(weft::nghttp2 PROPERTIES IMPORTED_LOCATION "${WEFT_NGHTTP2_LIBRARY}")
  endif()
endif()
