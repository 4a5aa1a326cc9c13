"""Exposes the installed Boost.Beast's HTTP parser and UTF-8 check, which are all headers.

Boost has 14,000 headers, and Bazel would look at each. So the compiler is asked which it needs.
Boost is sought in $BOOST_ROOT/include, or else in /usr/include.
"""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")
cc_library(
    name = "beast",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

def _beast_impl(ctx):
    installed = ctx.os.environ.get("BOOST_ROOT", "/usr") + "/include/boost"
    if not ctx.path(installed + "/beast").exists:
        fail("%s/beast not found: install libboost-dev or set BOOST_ROOT" % installed)
    ctx.symlink(installed, "all/boost")
    ctx.file("probe.cc", "#include <boost/beast/http/basic_parser.hpp>\n" +
                         "#include <boost/beast/websocket/detail/utf8_checker.hpp>\n")
    probe = ctx.execute([ctx.os.environ.get("CC", "gcc"), "-std=c++20", "-Iall", "-M", "probe.cc"])
    if probe.return_code != 0:
        fail("cannot preprocess Boost.Beast:\n" + probe.stderr)
    needed = {word[len("all/boost"):]: None for word in probe.stdout.replace("\n", " ").split(" ") if word.startswith("all/boost/")}
    for header in needed:
        ctx.symlink(installed + header, "include/boost" + header)
    ctx.file("BUILD", _BUILD)

beast = repository_rule(implementation = _beast_impl, environ = ["BOOST_ROOT", "CC"], local = True)
