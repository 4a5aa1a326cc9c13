load("//tools/bazel:rules.bzl", "weft_library")

package(default_visibility = ["//:__pkg__"])

weft_library(
    name = "sim",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(
        ["**/*.h"],
        exclude = ["doctest.h"],
    ),
    deps = [
        "//io",
        "//io:sim_header",
        "//tools/bazel:fmt",
    ],
)

weft_library(
    name = "doctest",
    testonly = True,
    hdrs = ["doctest.h"],
    deps = [
        ":sim",
        "//tools/bazel:doctest",
    ],
)
