load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "core",
    srcs = glob([
        "**/*.cc",
        "**/*.S",
    ]),
    hdrs = glob(["**/*.h"]),
    linkopts = ["-pthread"],
    visibility = [
        "//:__pkg__",
        "//io:__pkg__",
        "//sched:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "@fmt",
        "@libbacktrace",
    ],
)

# What a fiber goes through to reach the state of its thread.
filegroup(
    name = "per_thread_sources",
    srcs = [
        "context/context.cc",
        "greenlet.cc",
        "internal/block_cache.cc",
        "internal/greenlet_tree.cc",
        "internal/locals.cc",
        "strand.cc",
    ],
    visibility = ["//test/integration/lto:__pkg__"],
)
