# Builds and installs the libraries; docs/install.md is the manual. Tests and examples are Bazel's.
cmake_minimum_required(VERSION 3.21...3.25)
project(weft LANGUAGES CXX ASM)

file(STRINGS MODULE.bazel weft_VERSION REGEX "^module\\(")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" weft_VERSION "${weft_VERSION}")

option(WEFT_WITH_TLS "Build weft::tls if OpenSSL is found" ON)
option(WEFT_WITH_HTTP "Build weft::http if OpenSSL, Boost.Beast and zlib are found" ON)
option(WEFT_WITH_HTTP2 "Give weft::http HTTP/2 if nghttp2 is found" ON)
option(WEFT_UNITY_BUILD "Compile the files of each subject as one, which is quicker" ON)
option(WEFT_INSTALL "Make weft's install rules" ${PROJECT_IS_TOP_LEVEL})

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR
    "weft needs clang, or g++ 13 or later. ${CMAKE_CXX_COMPILER} is g++ "
    "${CMAKE_CXX_COMPILER_VERSION}, which frees temporaries in a co_await twice. On Debian 12, "
    "install clang-19 and configure again with -DCMAKE_CXX_COMPILER=clang++-19.")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

include(tools/cmake/library.cmake)
include(tools/cmake/dependencies.cmake)

weft_library(weft PATHS weft.h core sched io EXCEPT "^io/(tls|http|sim)[/.]")
target_link_libraries(weft PUBLIC Threads::Threads PRIVATE weft::liburing)
weft_link_symbolizer(weft)
# Without it, a large frame steps over the guard of its stack and into another fiber's.
target_compile_options(weft PUBLIC "$<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection>")
# Puts overlay/errno.h in front of the system's, for those that link to weft and nobody else.
target_include_directories(weft SYSTEM PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sched/overlay>")

weft_library(sim PATHS io/sim.h io/sim USES weft)

if(NOT WEFT_WITH_TLS)
  message(STATUS "weft: leaving out weft::tls and weft::http, since WEFT_WITH_TLS is off")
elseif(NOT weft_has_openssl)
  message(STATUS "weft: leaving out weft::tls and weft::http, which need OpenSSL 3 (libssl-dev)")
else()
  weft_library(tls PATHS io/tls.h io/tls USES weft)
  target_link_libraries(weft_tls PRIVATE OpenSSL::SSL OpenSSL::Crypto)

  if(NOT WEFT_WITH_HTTP)
    message(STATUS "weft: leaving out weft::http, since WEFT_WITH_HTTP is off")
  elseif(NOT WEFT_BOOST_INCLUDE_DIR)
    message(STATUS "weft: leaving out weft::http, which needs Boost.Beast (libboost-dev)")
  elseif(NOT TARGET ZLIB::ZLIB)
    message(STATUS "weft: leaving out weft::http, which needs zlib (zlib1g-dev)")
  else()
    if(weft_has_nghttp2)
      weft_library(http PATHS io/http.h io/http EXCEPT "/without_h2/" USES tls)
      weft_borrow_header(weft_http "${WEFT_NGHTTP2_INCLUDE_DIR}/nghttp2")
      target_link_libraries(weft_http PRIVATE weft::nghttp2)
    else()
      message(STATUS "weft: leaving out HTTP/2, which needs nghttp2 1.50 (libnghttp2-dev)")
      weft_library(http PATHS io/http.h io/http EXCEPT "/h2/" USES tls)
    endif()
    target_link_libraries(weft_http PRIVATE OpenSSL::Crypto ZLIB::ZLIB)
    weft_borrow_header(weft_http "${WEFT_BOOST_INCLUDE_DIR}/boost")
  endif()
endif()

if(WEFT_INSTALL)
  include(tools/cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(tools/cmake/package.cmake)
  endif()
endif()
