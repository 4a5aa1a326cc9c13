load("//tools/bazel:rules.bzl", "weft_library")

weft_library(
    name = "io",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "http.h",
            "sim.h",
            "tls.h",
        ],
    ),
    linkopts = ["-pthread"],
    visibility = [
        "//:__pkg__",
        "//io:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//core",
        "//sched",
        "//tools/bazel:fmt",
        "//tools/bazel:liburing",
    ],
)

# These are packages of their own, so that only their users need OpenSSL and Boost.
[
    weft_library(
        name = name + "_header",
        hdrs = [name + ".h"],
        visibility = ["//:__pkg__"],
        deps = deps,
    )
    for name, deps in [
        ("tls", ["//io/tls"]),
        ("http", [
            ":tls_header",
            "//io/http",
        ]),
    ]
]

# The rest of the simulator is a package of its own too, which includes this.
weft_library(
    name = "sim_header",
    hdrs = ["sim.h"],
    visibility = ["//io/sim:__pkg__"],
)
