load("//tools/bazel:rules.bzl", "weft_binary")

[
    weft_binary(
        name = name,
        srcs = ["echo.h"] + glob([
            folder + "/*.cc",
            folder + "/*.h",
        ]),
        deps = [
            "//:http",
            "//:weft",
        ],
    )
    for name, folder in [
        ("everyday_cases", "cases"),
        ("workloads", "yardstick"),
    ]
]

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
