"""Exposes the libbacktrace that comes with gcc, which clang finds too. Downloads nothing."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")
cc_library(name = "libbacktrace", visibility = ["//visibility:public"], %s)
"""

_FOUND = """
hdrs = ["include/backtrace.h"], includes = ["include"], defines = ["WEFT_LIBBACKTRACE"],
linkopts = ["-lbacktrace"]
"""

# weft then asks dladdr, which sees only the symbols that a program exports.
_MISSING = 'linkopts = ["-ldl", "-rdynamic"]'

def _libbacktrace_impl(ctx):
    compiler = ctx.os.environ.get("CC", "gcc")
    archive = ctx.execute([compiler, "-print-file-name=libbacktrace.a"]).stdout.strip()
    header = archive.rpartition("/")[0] + "/include/backtrace.h"
    found = archive.startswith("/") and ctx.path(header).exists
    if found:
        ctx.symlink(header, "include/backtrace.h")
    ctx.file("BUILD", _BUILD % (_FOUND if found else _MISSING))

libbacktrace = repository_rule(implementation = _libbacktrace_impl, environ = ["CC"], local = True)
