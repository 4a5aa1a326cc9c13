load("//tools/bazel:rules.bzl", "weft_test")

LTO = [
    "-O2",
    "-flto",
]

# These sources take the place of the library's own objects, and are optimised as one with the test.
weft_test(
    name = "lto_test",
    srcs = [
        "lto_test.cc",
        "//core:per_thread_sources",
        "//sched:per_thread_sources",
    ],
    copts = LTO,
    linkopts = LTO,
    tags = [
        "no-asan",
        "no-tsan",
    ],
    deps = [
        "//:weft",
        "//test/support",
    ],
)
