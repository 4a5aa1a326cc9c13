load(":headers.bzl", "headers_of")

headers_of(
    name = "headers",
    library = "//:http",
)

sh_test(
    name = "misuse_test",
    size = "small",
    srcs = ["misuse_test.sh"],
    data = [
        "mistakes.cpp",
        ":headers",
    ],
    tags = [
        "no-asan",
        "no-qemu",
        "no-tsan",
    ],
)
