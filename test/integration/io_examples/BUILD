sh_test(
    name = "io_examples_test",
    size = "small",
    srcs = ["io_examples_test.py"],
    data = [
        "//examples:chat_server",
        "//examples:log_stats",
        "//examples:tcp_proxy",
    ],
)
