workspace(name = "weft")

load("//tools/bazel:deps.bzl", "weft_deps")
load("//tools/bazel:offline.bzl", "offline_repositories")

offline_repositories()

weft_deps()
