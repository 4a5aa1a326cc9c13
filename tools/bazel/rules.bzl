"""The rules that weft's own targets are made with."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]

def _one_unit_per_subject(name, srcs):
    """Joins each subject's .cc files, since parsing the standard headers is most of their cost."""
    by_folder = {}
    for src in srcs:
        by_folder.setdefault(src.rpartition("/")[0].replace("/internal", ""), []).append(src)
    units = []
    for folder, files in by_folder.items():
        if len(files) == 1:
            units += files
            continue
        unit = "_".join([name] + (folder.split("/") if folder else []) + ["unit"])
        native.genrule(
            name = unit,
            srcs = files,
            outs = [unit + ".cc"],
            cmd = 'for f in $(SRCS); do echo "#line 1 \\"$$f\\""; cat "$$f"; done >$@',
        )
        units.append(unit + ".cc")
    return units

def weft_library(name, srcs = [], deps = [], **kwargs):
    """A library whose headers are included as <weft/PACKAGE/...>."""
    package = native.package_name()

    # Apart, since copts reach every language, and -std is for C++ alone.
    assembly = [src for src in srcs if src.endswith(".S")]
    if assembly:
        cc_library(name = name + "_assembly", srcs = assembly, linkstatic = True)
        deps = deps + [name + "_assembly"]
    srcs = [src for src in srcs if src not in assembly]
    cc_library(
        name = name,
        srcs = select({
            "//tools/bazel:no_unity": srcs,
            "//conditions:default": _one_unit_per_subject(name, srcs),
        }),
        deps = deps,
        # Another workspace does not read weft's .bazelrc.
        copts = ["-std=c++20"] + WARNINGS,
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
