load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/bazel:rules.bzl", "WARNINGS", "weft_binary")

# Builds every C++ block of the manual. extract.py says how blocks become files.

# Room for the programs that are only built. Any place that is left over gets an empty one.
PROGRAMS = ["program_%d" % i for i in range(6)]

# The programs that are run as well.
RUN = [
    "production_service",
    "tutorial_final_main",
    "tutorial_final_office_test",
    "tutorial_office_test",
]

COPTS = [
    "-O0",
    "-Wno-unused-parameter",
]

DEPS = [
    "//:doctest",
    "//:http",
]

# The sanitizers have nothing to add to a compile, and it takes time.
TAGS = [
    "no-asan",
    "no-qemu",
    "no-tsan",
]

genrule(
    name = "extract",
    srcs = ["//:manual"],
    outs = [name + ".cc" for name in PROGRAMS + RUN + ["fragments"]],
    cmd = "python3 $(location extract.py) $(SRCS) --out $(OUTS)",
    tools = ["extract.py"],
)

# Never linked: what the fragments call may be only declared.
cc_library(
    name = "fragments",
    testonly = True,
    srcs = ["fragments.cc"],
    copts = WARNINGS + COPTS,
    linkstatic = True,
    deps = DEPS,
)

[
    weft_binary(
        name = name,
        testonly = True,
        srcs = [name + ".cc"],
        copts = COPTS,
        deps = DEPS,
    )
    for name in PROGRAMS + RUN
]

sh_test(
    name = "docs_test",
    size = "small",
    srcs = ["docs_test.py"],
    data = PROGRAMS + RUN + [
        "extract.py",
        ":fragments",
        "//:manual",
    ],
    tags = TAGS,
)
