# Sourced by tools/run and tools/test, with `root` set.
# shellcheck shell=bash disable=SC2154

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

check_compiler() {
  local macros major
  macros=$("$CC" -x c++ -dM -E /dev/null 2>/dev/null) ||
    fail "CC=$CC is no C++ compiler that can be run. Unset CC to use clang-19."
  [[ $macros == *'#define __clang__ '* ]] && return
  major=$(awk '$2 == "__GNUC__" { print $3 }' <<<"$macros")
  ((${major:-0} >= 13)) ||
    fail "$CC is g++ $major, which frees temporaries in a co_await twice." \
      "weft needs clang, or g++ 13 or later: name one in CC, or unset CC to use clang-19."
}

# Installs these groups of tools/packages.txt, and exports a CC that can build weft.
prepare() {
  if [[ -n ${CC-} ]]; then
    check_compiler
    "$root/tools/install" "$@"
  else
    "$root/tools/install" clang "$@"
    CC=$(command -v clang-19 || command -v clang || command -v gcc) ||
      fail "There is no compiler: install clang, or g++ 13 or later."
    check_compiler
  fi
  export CC
  command -v bazel >/dev/null || fail "There is no bazel on PATH: install Bazel 4 or later."
}

# Whether any of these Bazel arguments is a target pattern.
names_a_target() {
  local argument
  for argument; do
    case $argument in
      -*) ;;
      *:* | *... | */*) return 0 ;;
    esac
  done
  return 1
}
