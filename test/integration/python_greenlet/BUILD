load("//tools/bazel:rules.bzl", "weft_test")

weft_test(
    name = "python_greenlet_test",
    srcs = ["python_greenlet_test.cc"],
    data = ["reference.py"],
    tags = ["no-qemu"],
    deps = ["//:weft"],
)
