"""The rules that weft's own targets are made with."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]

def _one_unit_per_folder(name, srcs):
    """Joins each folder's .cc files, since parsing the standard headers is most of their cost."""
    by_folder = {}
    for src in srcs:
        if src.endswith(".cc"):
            by_folder.setdefault(src.rpartition("/")[0], []).append(src)
    units = [src for src in srcs if not src.endswith(".cc")]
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

def weft_library(name, srcs = [], **kwargs):
    """A library whose headers are included as <weft/PACKAGE/...>."""
    package = native.package_name()
    cc_library(
        name = name,
        srcs = _one_unit_per_folder(name, srcs),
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
