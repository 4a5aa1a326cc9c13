load("//tools/bazel:rules.bzl", "weft_library")

package(default_visibility = ["//test:__subpackages__"])

weft_library(
    name = "main",
    testonly = True,
    srcs = ["main.cc"],
    deps = ["@doctest"],
)

# Header-only helpers. A test depends on the layers that the ones it includes need.
weft_library(
    name = "support",
    testonly = True,
    hdrs = glob(["*.h"]),
    deps = ["@doctest"],
)
