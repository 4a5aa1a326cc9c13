load("//tools/bazel:rules.bzl", "weft_test")

LTO = [
    "-O2",
    "-flto",
]

# A switch has landing pads for it, which only such a build compiles.
CONTROL_FLOW_PROTECTION = select({
    "@bazel_tools//src/conditions:linux_aarch64": ["-mbranch-protection=standard"],
    "//conditions:default": ["-fcf-protection=full"],
})

# These sources take the place of the library's own objects, and are optimised as one with the test.
weft_test(
    name = "lto_test",
    srcs = [
        "lto_test.cc",
        "//core:per_thread_sources",
        "//sched:per_thread_sources",
    ],
    copts = LTO + CONTROL_FLOW_PROTECTION,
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
