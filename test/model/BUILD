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
