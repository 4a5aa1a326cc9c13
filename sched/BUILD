load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "sched",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # Puts overlay/errno.h in front of the system's, for all that depend on this.
    includes = ["overlay"],
    linkopts = ["-pthread"],
    visibility = [
        "//:__pkg__",
        "//io:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "//core",
        "//tools/bazel:fmt",
    ],
)

# The units that a fiber goes through to reach the state of its thread.
filegroup(
    name = "per_thread_sources",
    srcs = [
        "sched_executor_unit.cc",
        "sched_fiber_unit.cc",
    ],
    visibility = ["//test/integration/lto:__pkg__"],
)
