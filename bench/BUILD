load("//tools/bazel:rules.bzl", "weft_binary")

weft_binary(
    name = "workloads",
    srcs = ["echo.h"] + glob([
        "yardstick/*.cc",
        "yardstick/*.h",
    ]),
    deps = [
        "//:http",
        "//:weft",
    ],
)

[
    weft_binary(
        name = name,
        srcs = [
            name + ".cc",
            "echo.h",
        ],
        deps = [library],
    )
    for name, library in [
        ("churn", "//:weft"),
        ("contention", "//:http"),
        ("scale", "//:weft"),
        ("sim_seeds", "//:sim"),
        ("stalls", "//:weft"),
    ]
]
