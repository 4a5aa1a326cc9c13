load("//tools/bazel:rules.bzl", "weft_binary")

weft_binary(
    name = "workloads",
    srcs = glob([
        "yardstick/*.cc",
        "yardstick/*.h",
    ]),
    deps = [
        "//:http",
        "//:weft",
    ],
)

weft_binary(
    name = "stalls",
    srcs = ["stalls.cc"],
    deps = ["//:weft"],
)

weft_binary(
    name = "churn",
    srcs = ["churn.cc"],
    deps = ["//:weft"],
)

weft_binary(
    name = "sim_seeds",
    srcs = ["sim_seeds.cc"],
    deps = ["//:sim"],
)
