# Sourced by check: what CMake builds, installs and packages. Later checks use the first one's tree.
# shellcheck shell=bash disable=SC2154

prefix=$scratch/moved

cmake_installs_a_tree_that_can_be_moved() {
  cmake -S "$root" -B build -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O0
  cmake --build build
  cmake --install build --prefix "$scratch/installed"
  mv installed "$prefix"
  if grep -rIF -e "$scratch" -e "$root" "$prefix"; then false; fi
}

errno_h_is_shadowed_only_for_users_of_weft() {
  [[ $(find "$prefix" -name errno.h) == "$prefix/include/weft/sched/overlay/errno.h" ]]
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags weft)
  says weft_errno_location "$CXX" "${flags[@]}" -E -dM -include cerrno -x c++ /dev/null
}

# The library was built with assertions, and these are built without.
find_package_gives_every_library() {
  cmake -S "$outside" -B found -DCMAKE_PREFIX_PATH="$prefix" -DWEFT_COMPONENTS='tls;http;sim' \
    -DCMAKE_CXX_FLAGS=-DNDEBUG
  cmake --build found
  grep -qF "$prefix/include/weft/sched/overlay" found/build.ninja
  serves found/service
  serves found/simulated_web
  catches_the_overflow found/big_frame
}

find_package_needs_openssl_only_for_tls() {
  local configure=(cmake -S "$outside" -B plain -DCMAKE_PREFIX_PATH="$prefix")
  "${configure[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON -DWEFT_COMPONENTS=sim
  fails_saying "weft::http needs OpenSSL" "${configure[@]}" -DWEFT_COMPONENTS=http
  fails_saying "has no component 'quic'" "${configure[@]}" -DWEFT_COMPONENTS=quic
}

pkg_config_gives_every_library() {
  export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  local flags
  read -ra flags < <(pkg-config --libs weft)
  "$CXX" found/CMakeFiles/service.dir/service.cc.o "${flags[@]}" -o service
  serves ./service
  read -ra flags < <(pkg-config --libs weft_http weft_sim)
  "$CXX" found/CMakeFiles/simulated_web.dir/simulated_web.cc.o "${flags[@]}" -o simulated_web
  serves ./simulated_web
  read -ra flags < <(pkg-config --cflags --libs weft)
  "$CXX" -std=c++20 "$outside/probe.cc" "${flags[@]}" -o probe
  "$CXX" -std=c++20 "$outside/big_frame.cc" "${flags[@]}" -o big_frame
  catches_the_overflow ./big_frame
}

cmake_refuses_an_old_liburing_and_then_finds_a_newer_one() {
  mkdir -p old/lib old/include
  echo 'int io_uring_submit(void*);' | tee old/lib/liburing.so >old/include/liburing.h
  local older="is older. Install a newer one"
  fails_saying "liburing.h $older" cmake -S "$root" -B aged -DCMAKE_PREFIX_PATH="$scratch/old"
  fails_saying "liburing.so $older" \
    cmake -S "$outside" -B aged_user -DCMAKE_PREFIX_PATH="$scratch/old;$prefix"
  cmake -S "$root" -B aged -DCMAKE_PREFIX_PATH=
}

cpack_makes_a_deb_and_a_tarball_of_the_installed_tree() {
  # Compressing would take longer than all the rest of this.
  (cd build && cpack -D CPACK_DEBIAN_COMPRESSION_TYPE=none)
  mkdir tarball
  tar -xf build/weft-*.tar.gz -C tarball --strip-components=1
  diff -r "$prefix" tarball
  dpkg-deb --extract build/libweft-dev_*.deb deb
  diff -r "$prefix" deb/usr
  local depends
  depends=$(dpkg-deb --field build/libweft-dev_*.deb Depends)
  contains liburing-dev "$depends"
  contains libssl-dev "$depends"
  dpkg-checkbuilddeps -d "$depends" /dev/null
}

http_works_without_nghttp2() {
  says "leaving out HTTP/2" cmake -B build -S "$root" -DWEFT_WITH_HTTP2=OFF
  cmake --build build
  cmake --install build --prefix "$scratch/without"
  local flags
  read -ra flags < <(PKG_CONFIG_PATH=without/lib/pkgconfig pkg-config --libs weft_http weft_sim)
  [[ ${flags[*]} != *nghttp2* ]]
  "$CXX" found/CMakeFiles/simulated_web.dir/simulated_web.cc.o "${flags[@]}" -o only_http1
  serves ./only_http1
}

fetch_content_leaves_the_parent_alone() {
  says "leaving out weft::tls and weft::http, which need OpenSSL" \
    cmake -S "$outside" -B fetched -DWEFT_URL="$url" -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON
  if grep -E '^(CMAKE_BUILD_TYPE:STRING=.|CMAKE_INSTALL_LIBDIR|CPACK_)' fetched/CMakeCache.txt; then
    false
  fi
  local commands
  commands=$(ninja -C fetched -t commands)
  contains sched/overlay "$(grep -F outside/service.cc <<<"$commands")"
  contains -fstack-clash-protection "$(grep -F outside/service.cc <<<"$commands")"
  contains -O2 "$(grep -F -- '-c '"$scratch"/fetched/_deps/weft-build <<<"$commands")"
  [[ $(grep -F outside/service.cc <<<"$commands") != *-O2* && $commands != *weft_sim* ]]
  cmake --install fetched --prefix "$scratch/parent"
  [[ ! -e parent ]]
}

cmake_optimises_by_default_and_goes_on_without_boost() {
  says "leaving out weft::http, which needs Boost.Beast" \
    cmake -S "$root" -B default -DWEFT_BOOST_INCLUDE_DIR=
  grep -qx CMAKE_BUILD_TYPE:STRING=Release default/CMakeCache.txt
  ninja -C default -t commands weft weft_tls weft_sim >/dev/null
}

a_sanitizer_on_one_side_only_fails_to_link_and_says_why() {
  local -A hints=([undefined]=uses_neither_asan_nor_tsan [address]=uses_asan [thread]=uses_tsan)
  local compile=("$CXX" -std=c++20 -O2 -flto -fdata-sections -I"$prefix/include") program library
  for program in "${!hints[@]}"; do
    "${compile[@]}" -fsanitize="$program" -c "$outside/probe.cc" -o "probe_$program.o"
    "${compile[@]}" -fsanitize="$program" -c "$root/core/internal/platform.cc" -o "mark_$program.o"
  done
  for program in "${!hints[@]}"; do
    local link=("${compile[@]}" -fuse-ld=lld "-Wl,--gc-sections" -fsanitize="$program" -o probe)
    for library in "${!hints[@]}"; do
      if [[ $program == "$library" ]]; then
        "${link[@]}" "probe_$program.o" "mark_$library.o"
      else
        fails_saying "this_code_${hints[$program]}_so" "${link[@]}" "probe_$program.o" "mark_$library.o"
      fi
    done
  done
  fails_saying this_code_uses_asan_so "$CXX" -std=c++20 -fsanitize=address -Wl,--gc-sections \
    -I"$prefix/include" "$outside/probe.cc" "$prefix/lib/libweft.a" -o probe
}

# Otherwise a layout could differ between a program and the library.
no_header_depends_on_ndebug() {
  [[ -f $prefix/include/weft/weft.h ]]
  if grep -rE '^\s*#.*NDEBUG' "$prefix/include"; then false; fi
}

check cmake_installs_a_tree_that_can_be_moved
check errno_h_is_shadowed_only_for_users_of_weft
check find_package_gives_every_library
check find_package_needs_openssl_only_for_tls
check pkg_config_gives_every_library
check cmake_refuses_an_old_liburing_and_then_finds_a_newer_one
check cpack_makes_a_deb_and_a_tarball_of_the_installed_tree
check http_works_without_nghttp2
check fetch_content_leaves_the_parent_alone
check cmake_optimises_by_default_and_goes_on_without_boost
check a_sanitizer_on_one_side_only_fails_to_link_and_says_why
check no_header_depends_on_ndebug
