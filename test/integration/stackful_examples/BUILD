sh_test(
    name = "stackful_examples_test",
    size = "small",
    srcs = ["stackful_examples_test.sh"],
    data = [
        "//examples:command_loop",
        "//examples:fiber_echo_server",
    ],
)
