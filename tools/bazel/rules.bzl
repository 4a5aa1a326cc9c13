"""The rules that weft's own targets are made with."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]

def weft_library(name, **kwargs):
    """A library whose headers are included as <weft/PACKAGE/...>."""
    package = native.package_name()
    cc_library(
        name = name,
        copts = WARNINGS,
        include_prefix = "weft/" + package if package else "weft",
        linkstatic = True,
        **kwargs
    )

def weft_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = WARNINGS + copts, **kwargs)

def weft_test(name, deps, copts = [], local_defines = [], size = "medium", **kwargs):
    cc_test(
        name = name,
        copts = WARNINGS + copts,
        deps = deps + ["//test/support:main"],
        linkstatic = True,
        local_defines = local_defines + ["DOCTEST_CONFIG_SUPER_FAST_ASSERTS"],
        size = size,
        **kwargs
    )

def weft_tests(srcs, deps, **kwargs):
    """One test for each source file, named after it."""
    for src in srcs:
        weft_test(name = src[:-len(".cc")], srcs = [src], deps = deps, **kwargs)
