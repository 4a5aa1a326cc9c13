load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "tls",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//io:__subpackages__"],
    deps = [
        "//io",
        "//tools/bazel:openssl",
    ],
)
