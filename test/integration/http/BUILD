# Each test, and the examples that it is given.
TESTS = {
    "interop_test": [
        "http_server",
        "fetch",
    ],
    "web_test": [
        "http_server",
        "fetch",
        "reverse_proxy",
        "web_chat",
    ],
}

[
    sh_test(
        name = name,
        srcs = [name + ".py"],
        args = ["$(rootpath //examples:%s)" % each for each in examples],
        data = ["//examples:" + each for each in examples] + [
            "programs.py",
            "trailers.js",
        ],
        # Python would write beside the sources, which it finds through the links.
        env = {"PYTHONDONTWRITEBYTECODE": "1"},
        tags = [
            "no-asan",
            "no-qemu",
            "no-tsan",
        ],
    )
    for name, examples in TESTS.items()
]
