# The outside libraries that weft's own link to. A workspace that has one under another label says
# so with, for example, --@weft//tools/bazel:openssl=@openssl//:ssl.
[
    label_flag(
        name = name,
        build_setting_default = "@" + name,
        visibility = ["//visibility:public"],
    )
    for name in [
        "beast",
        "doctest",
        "fmt",
        "liburing",
        "openssl",
    ]
]
