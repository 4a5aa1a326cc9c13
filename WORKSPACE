workspace(name = "weft")

load("//tools/bazel:deps.bzl", "example_deps", "weft_deps")
load("//tools/bazel:offline.bzl", "offline_repositories")

offline_repositories()

weft_deps()

example_deps()
