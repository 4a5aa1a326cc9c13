"""Gives a test the headers of a library and of all that it depends on, and builds none of them."""

def _headers_of(ctx):
    headers = ctx.attr.library[CcInfo].compilation_context.headers
    return [DefaultInfo(runfiles = ctx.runfiles(transitive_files = headers))]

headers_of = rule(_headers_of, attrs = {"library": attr.label(providers = [CcInfo])})
