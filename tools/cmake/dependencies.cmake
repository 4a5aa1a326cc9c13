# Finds the outside libraries. Downloads nothing, and uses a parent project's fmt and OpenSSL.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

if(NOT TARGET fmt::fmt-header-only)
  find_package(fmt 9 QUIET)
  if(NOT TARGET fmt::fmt-header-only)
    message(FATAL_ERROR "weft needs fmt 9 or later: install libfmt-dev, or set CMAKE_PREFIX_PATH.")
  endif()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/liburing.cmake")
find_path(WEFT_LIBURING_INCLUDE_DIR liburing.h)
weft_check_liburing(WEFT_LIBURING_INCLUDE_DIR /liburing.h)
if(weft_liburing_fault)
  message(FATAL_ERROR "${weft_liburing_fault}")
endif()
target_include_directories(weft::liburing INTERFACE "${WEFT_LIBURING_INCLUDE_DIR}")

if(WEFT_WITH_TLS AND NOT TARGET OpenSSL::SSL)
  find_package(OpenSSL 3 QUIET)
  # It defines its targets even for a version that it turns down.
  set(weft_has_openssl ${OpenSSL_FOUND})
else()
  set(weft_has_openssl ${WEFT_WITH_TLS})
endif()

if(WEFT_WITH_HTTP AND NOT TARGET ZLIB::ZLIB)
  find_package(ZLIB QUIET)
endif()

if(WEFT_WITH_HTTP AND WEFT_WITH_HTTP2)
  include("${CMAKE_CURRENT_LIST_DIR}/nghttp2.cmake")
  find_path(WEFT_NGHTTP2_INCLUDE_DIR nghttp2/nghttp2.h)
  mark_as_advanced(WEFT_NGHTTP2_INCLUDE_DIR)
  if(TARGET weft::nghttp2 AND WEFT_NGHTTP2_INCLUDE_DIR)
    # The last that weft needs came with 1.50.
    file(STRINGS "${WEFT_NGHTTP2_INCLUDE_DIR}/nghttp2/nghttp2.h" weft_is_recent
      REGEX nghttp2_option_set_no_rfc9113_leading LIMIT_COUNT 1)
    if(weft_is_recent)
      set(weft_has_nghttp2 ON)
    endif()
  endif()
endif()

find_path(WEFT_BOOST_INCLUDE_DIR boost/beast/http/basic_parser.hpp
  HINTS ${BOOST_ROOT} ENV BOOST_ROOT PATH_SUFFIXES include)
mark_as_advanced(WEFT_LIBURING_INCLUDE_DIR WEFT_BOOST_INCLUDE_DIR)

# Backtraces get their names from the libbacktrace that comes with gcc, which clang finds too.
# Without it weft asks dladdr, which sees only the symbols that a program exports.
set(weft_compiler "${CMAKE_CXX_COMPILER}")
if(CMAKE_CXX_COMPILER_TARGET AND CMAKE_CXX_COMPILE_OPTIONS_TARGET)
  list(APPEND weft_compiler "${CMAKE_CXX_COMPILE_OPTIONS_TARGET}${CMAKE_CXX_COMPILER_TARGET}")
endif()
execute_process(COMMAND ${weft_compiler} -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE weft_libbacktrace OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(REPLACE_FILENAME weft_libbacktrace include/backtrace.h OUTPUT_VARIABLE weft_backtrace_h)
if(NOT IS_ABSOLUTE "${weft_libbacktrace}" OR NOT EXISTS "${weft_backtrace_h}")
  set(weft_libbacktrace "")
  message(STATUS "weft: this compiler has no libbacktrace, so backtraces will have no lines")
endif()

function(weft_link_symbolizer target)
  if(weft_libbacktrace)
    weft_borrow_header(${target} "${weft_backtrace_h}")
    target_compile_definitions(${target} PRIVATE WEFT_LIBBACKTRACE)
    target_link_libraries(${target} PRIVATE -lbacktrace)
  else()
    target_link_libraries(${target} PRIVATE -ldl INTERFACE -rdynamic)
  endif()
endfunction()
