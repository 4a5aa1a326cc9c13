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
