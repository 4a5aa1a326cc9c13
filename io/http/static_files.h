// static_files(root, options): a handler that serves the files beneath a directory, with content
// types, byte ranges and conditional requests.
//
//   routes.get("/assets/{path...}", weft::http::static_files("www"));
//
// The file is what the route's {name...} matched, or else the whole path. Nothing outside the root
// is ever opened: a symbolic link is followed only if it ends inside. That, and anything but a
// regular file or a directory, gets 404.
//
// Errors: a root that is no directory throws std::system_error at once.
// Cancellation: a read from the disk that has begun is waited for.
// Threads: any number of Gs at once. The disk is read through blocking().
// Lifetimes: it keeps copies of its arguments. A streamed body keeps its file open.
#pragma once

#include <string>

#include <weft/io/http/handler.h>

namespace weft::http {

struct static_options {
  // The file that stands for its directory. Empty for none.
  std::string index = "index.html";
  // Whether a directory with no index is listed, rather than answered with 404.
  bool list_directories = false;
  // Whether to serve names that start with a dot, such as .git. ".well-known" is served anyway.
  bool serve_hidden = false;
};

handler static_files(const std::string& root, static_options options = {});

}  // namespace weft::http
