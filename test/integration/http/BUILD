sh_test(
    name = "interop_test",
    srcs = ["interop_test.py"],
    args = [
        "$(rootpath //examples:http_server)",
        "$(rootpath //examples:fetch)",
    ],
    data = [
        "//examples:fetch",
        "//examples:http_server",
    ],
    tags = [
        "no-asan",
        "no-qemu",
        "no-tsan",
    ],
)
