load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "weft",
    hdrs = ["weft.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//core",
        "//io",
        "//sched",
    ],
)

weft_library(
    name = "tls",
    visibility = ["//visibility:public"],
    deps = [
        ":weft",
        "//io:tls_header",
    ],
)

weft_library(
    name = "http",
    visibility = ["//visibility:public"],
    deps = [
        ":tls",
        "//io:http_header",
    ],
)

weft_library(
    name = "sim",
    visibility = ["//visibility:public"],
    deps = [
        ":weft",
        "//io/sim",
    ],
)

weft_library(
    name = "doctest",
    testonly = True,
    visibility = ["//visibility:public"],
    deps = [
        ":sim",
        "//io/sim:doctest",
    ],
)

filegroup(
    name = "manual",
    srcs = glob([
        "*.md",
        "docs/**/*.md",
    ]),
    visibility = ["//test/docs:__pkg__"],
)
