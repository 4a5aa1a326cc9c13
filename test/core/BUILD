load("//tools/bazel:rules.bzl", "weft_tests")

weft_tests(
    srcs = glob(["**/*_test.cc"]),
    deps = [
        "//core",
        "//test/support",
    ],
)
