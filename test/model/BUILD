load("//tools/bazel:rules.bzl", "WARNINGS")
load("@rules_cc//cc:defs.bzl", "cc_test")

# Relacy replaces operator new and switches stacks by itself, so it gets neither doctest nor a
# sanitizer.
cc_test(
    name = "memory_model_test",
    srcs = ["memory_model_test.cc"],
    # Its switch is a longjmp, which a fortified build refuses.
    copts = WARNINGS + ["-U_FORTIFY_SOURCE"],
    tags = [
        "no-asan",
        "no-tsan",
    ],
    deps = ["//sched"],
)

# Models of the scheduler's protocols. They hold no C++, so sanitizers have nothing to add.
[
    sh_test(
        name = model + "_test",
        srcs = ["check.sh"],
        args = ["$(location %s.pml)" % model],
        data = [
            model + ".pml",
            "tso.pml",
        ],
        tags = [
            "no-asan",
            "no-tsan",
        ],
    )
    for model in [
        "biased_lock",
        "park",
        "take_processor",
        "wake_up",
    ]
]
