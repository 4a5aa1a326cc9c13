load("//tools/bazel:public_copts.bzl", "public_copts")
load("//tools/bazel:rules.bzl", "weft_library")

# Without it, a large frame steps over the guard of its stack and into another fiber's.
public_copts(
    name = "stack_probes",
    copts = ["-fstack-clash-protection"],
)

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
        ":stack_probes",
        "//tools/bazel:fmt",
        "@libbacktrace",
    ],
)

# The units that a fiber goes through to reach the state of its thread.
filegroup(
    name = "per_thread_sources",
    srcs = [
        "core_context_unit.cc",
        "core_greenlet_unit.cc",
        "core_internal_unit.cc",
        "core_task_unit.cc",
    ],
    visibility = ["//test/integration/lto:__pkg__"],
)
