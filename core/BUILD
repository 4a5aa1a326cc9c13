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
        "//tools/bazel:fmt",
        "@libbacktrace",
    ],
)

# The units that a fiber goes through to reach the state of its thread.
filegroup(
    name = "per_thread_sources",
    srcs = [
        "core_context_unit.cc",
        "core_internal_unit.cc",
        "core_unit.cc",
    ],
    visibility = ["//test/integration/lto:__pkg__"],
)
