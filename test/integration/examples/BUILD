sh_test(
    name = "sanitized_examples_test",
    size = "small",
    srcs = ["examples_test.py"],
    args = [
        "Streams",
        "Stackful",
    ],
    data = [
        "//examples:chat_server",
        "//examples:command_loop",
        "//examples:fiber_echo_server",
        "//examples:log_stats",
        "//examples:tcp_proxy",
    ],
)

# These use nothing that other tests do not, so they are not worth building with each sanitizer.
sh_test(
    name = "other_examples_test",
    size = "small",
    srcs = ["examples_test.py"],
    args = ["Others"],
    data = [
        "//examples:echo_server",
        "//examples:generators",
        "//examples:prime_sieve",
        "//examples:replicated_kv",
        "//examples:sqlite_server",
    ],
    tags = [
        "no-asan",
        "no-tsan",
    ],
)
