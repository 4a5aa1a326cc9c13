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
        "@fmt",
    ],
)

# What a fiber goes through to reach the state of its thread.
filegroup(
    name = "per_thread_sources",
    srcs = [
        "internal/fiber.cc",
        "internal/machine.cc",
        "internal/spawned.cc",
        "task_local.cc",
    ],
    visibility = ["//test/integration/lto:__pkg__"],
)
