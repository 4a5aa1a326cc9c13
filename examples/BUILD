load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/bazel:rules.bzl", "weft_binary")

package(default_visibility = ["//test:__subpackages__"])

# What an example needs besides //:weft, by its name.
EXTRA_DEPS = {
    "sqlite_server": ["@sqlite3"],
    "fetch": ["//:http"],
    "http_server": ["//:http"],
    "reverse_proxy": ["//:http"],
    "web_chat": ["//:http"],
}

[
    weft_binary(
        name = src[:-len(".cc")],
        srcs = [src] + glob(
            ["**/*.h"],
            allow_empty = True,
        ),
        deps = ["//:weft"] + EXTRA_DEPS.get(src[:-len(".cc")], []),
    )
    for src in glob(
        ["*.cc"],
        allow_empty = True,
    )
]

cc_library(
    name = "kv",
    hdrs = glob(["kv/*.h"]),
    deps = ["//:weft"],
)
