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
