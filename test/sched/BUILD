load("//tools/bazel:rules.bzl", "weft_tests")

DEPS = [
    "//:doctest",
    "//:weft",
    "//test/support",
]

weft_tests(
    srcs = glob(
        ["**/*_test.cc"],
        exclude = [
            "executor/allocation_test.cc",
            "executor/queueing_test.cc",
        ],
    ),
    deps = DEPS,
)

# It replaces operator new, as the sanitizers do.
weft_tests(
    srcs = ["executor/allocation_test.cc"],
    tags = [
        "no-asan",
        "no-tsan",
    ],
    deps = DEPS,
)

# It wakes a thread a million times, which a busy machine makes slow.
weft_tests(
    timeout = "long",
    srcs = ["executor/queueing_test.cc"],
    deps = DEPS,
)
