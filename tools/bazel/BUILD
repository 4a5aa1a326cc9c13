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
        "libnghttp2",
        "liburing",
        "openssl",
        "zlib",
    ]
]

# --define=weft_unity=false compiles each source file alone.
config_setting(
    name = "no_unity",
    define_values = {"weft_unity": "false"},
    visibility = ["//visibility:public"],
)
