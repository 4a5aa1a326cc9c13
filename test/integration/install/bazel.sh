# Sourced by check: a workspace that gets weft by git_repository.
# shellcheck shell=bash disable=SC2154

# Usage: workspace [RULE...]
# The rules come before weft's own.
workspace() {
  mkdir -p workspace
  cp "$outside"/*.cc workspace
  cp "$outside/BUILD.outside" workspace/BUILD
  echo 'build --experimental_repository_disable_download --spawn_strategy=local' >workspace/.bazelrc
  cat >workspace/WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = "weft", remote = "$url", commit = "$(git -C weft.git rev-parse main)")
$(printf '%s\n' "$@")
load("@weft//tools/bazel:offline.bzl", "offline_repositories")
offline_repositories()
load("@weft//tools/bazel:deps.bzl", "weft_deps")
weft_deps()
END
}

outside_bazel() {
  (cd workspace && bazel --nohome_rc --output_base="$scratch/bazel" --max_idle_secs=120 "$@")
}

bazel_builds_a_service_without_the_optional_libraries() {
  workspace
  outside_bazel build //:service
  serves workspace/bazel-bin/service
  for unneeded in beast doctest libnghttp2 openssl sqlite3 zlib; do [[ ! -e bazel/external/$unneeded ]]; done
}

bazel_passes_stack_probes_on_or_says_that_it_could_not() {
  outside_bazel build //:big_frame
  catches_the_overflow workspace/bazel-bin/big_frame
  fails_saying "add -fstack-clash-protection" \
    outside_bazel build --per_file_copt=big_frame@-UWEFT_STACK_PROBES_ARRIVED //:big_frame
}

bazel_refuses_an_old_liburing() {
  mkdir old_pc
  printf '%s\n' 'Name: liburing' 'Description: old' 'Version: 2.2' >old_pc/liburing.pc
  PKG_CONFIG_PATH=$scratch/old_pc fails_saying "needs liburing 2.3" outside_bazel build //:service
}

bazel_resolves_the_optional_libraries() {
  local used
  used=$(outside_bazel cquery 'deps(//:simulated_web + @weft//:doctest)')
  for needed in beast doctest libnghttp2 openssl zlib; do contains "@$needed//:$needed" "$used"; done
  used=$(WEFT_WITHOUT=libnghttp2 outside_bazel cquery 'deps(//:simulated_web)')
  contains without_h2/absent.cc "$used"
  [[ $used != *libnghttp2* ]]
}

bazel_prefers_the_repositories_of_the_user() {
  mkdir -p own/cc
  touch own/WORKSPACE own/cc/BUILD
  cp bazel/external/rules_cc/cc/defs.bzl own/cc
  echo '[cc_library(name = n, visibility = ["//visibility:public"]) for n in ["ssl", "own_fmt", "libnghttp2"]]
alias(name = "fmt", actual = ":own_fmt", visibility = ["//visibility:public"])' >own/BUILD
  workspace 'local_repository(name = "'{fmt,libnghttp2,openssl,rules_cc}'", path = "../own")'
  local used
  used=$(outside_bazel cquery --@weft//tools/bazel:openssl=@openssl//:ssl 'deps(//:simulated_web)')
  contains @fmt//:own_fmt "$used"
  contains @openssl//:ssl "$used"
  contains @libnghttp2//:libnghttp2 "$used"
  [[ -L bazel/external/rules_cc ]]
}

check bazel_builds_a_service_without_the_optional_libraries
check bazel_passes_stack_probes_on_or_says_that_it_could_not
check bazel_refuses_an_old_liburing
check bazel_resolves_the_optional_libraries
check bazel_prefers_the_repositories_of_the_user
outside_bazel shutdown
