load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "http",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//io:__pkg__"],
    deps = [
        "//io",
        "//io/tls",
        "//tools/bazel:beast",
    ],
)
