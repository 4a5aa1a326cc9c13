load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "io",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    linkopts = ["-pthread"],
    visibility = [
        "//:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "//core",
        "//sched",
        "@fmt",
        "@liburing",
    ],
)
