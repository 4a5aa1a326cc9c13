load("//tools/bazel:rules.bzl", "weft_tests")

DEPS = [
    "//:doctest",
    "//:weft",
    "//test/support",
]

weft_tests(
    srcs = glob(
        ["*_test.cc"],
        exclude = ["scheduler_test.cc"],
    ),
    deps = DEPS,
)

# It wakes a thread a million times, which a busy machine makes slow.
weft_tests(
    timeout = "long",
    srcs = ["scheduler_test.cc"],
    deps = DEPS,
)
