load("@weft_features//:found.bzl", "HAS_NGHTTP2")
load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "http",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["internal/without_h2/*" if HAS_NGHTTP2 else "internal/h2/*"],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//io:__pkg__"],
    deps = [
        "//io",
        "//io/tls",
        "//tools/bazel:beast",
        "//tools/bazel:zlib",
    ] + (["//tools/bazel:libnghttp2"] if HAS_NGHTTP2 else []),
)
