#include <weft/io/http/static_files.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <weft/io/http/internal/conditions.h>
#include <weft/io/http/internal/confined_file.h>
#include <weft/io/http/internal/date.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/executor/blocking.h>

namespace weft::http {
namespace {

using detail::confined_file;

// A part of up to this size is read along with the opening.
constexpr std::uint64_t worth_reading = 16 * 1024;

std::string_view content_type_of(std::string_view path) noexcept {
  using entry = std::pair<std::string_view, std::string_view>;
  static constexpr auto by_extension = std::to_array<entry>({
      {"html", "text/html; charset=utf-8"},
      {"htm", "text/html; charset=utf-8"},
      {"css", "text/css; charset=utf-8"},
      {"js", "text/javascript; charset=utf-8"},
      {"mjs", "text/javascript; charset=utf-8"},
      {"txt", "text/plain; charset=utf-8"},
      {"log", "text/plain; charset=utf-8"},
      {"md", "text/markdown; charset=utf-8"},
      {"csv", "text/csv; charset=utf-8"},
      {"json", "application/json"},
      {"map", "application/json"},
      {"webmanifest", "application/manifest+json"},
      {"xml", "application/xml"},
      {"pdf", "application/pdf"},
      {"wasm", "application/wasm"},
      {"zip", "application/zip"},
      {"gz", "application/gzip"},
      {"tar", "application/x-tar"},
      {"png", "image/png"},
      {"jpg", "image/jpeg"},
      {"jpeg", "image/jpeg"},
      {"gif", "image/gif"},
      {"webp", "image/webp"},
      {"avif", "image/avif"},
      {"svg", "image/svg+xml"},
      {"ico", "image/x-icon"},
      {"woff", "font/woff"},
      {"woff2", "font/woff2"},
      {"ttf", "font/ttf"},
      {"otf", "font/otf"},
      {"mp3", "audio/mpeg"},
      {"ogg", "audio/ogg"},
      {"wav", "audio/wav"},
      {"mp4", "video/mp4"},
      {"webm", "video/webm"},
  });
  const std::size_t dot = path.rfind('.');
  if (dot != std::string_view::npos) {
    for (const auto& [extension, type] : by_extension)
      if (detail::equal_ignoring_case(extension, path.substr(dot + 1))) return type;
  }
  return "application/octet-stream";
}

bool is_hidden(std::string_view path) noexcept {
  while (!path.empty())
    if (const auto name = detail::take_until(path, '/');
        name.starts_with('.') && name != ".well-known")
      return true;
  return false;
}

// "//private/x" and "/private%2Fx" must not pass a check or a route for "/private/" and then name
// the same file.
bool has_disguised_slash(const request& asked) noexcept {
  std::string_view target = asked.target();
  const std::string_view encoded = detail::take_until(target, '?');
  return encoded.find("//") != std::string_view::npos ||
         encoded.find("%2F") != std::string_view::npos ||
         encoded.find("%2f") != std::string_view::npos;
}

response refusal_for(int error) {
  if (error == EACCES || error == EPERM) return text("Forbidden\n", 403);
  if (error == ENOENT || error == ENOTDIR || error == ELOOP || error == ENAMETOOLONG ||
      error == ENXIO)
    return text("Not Found\n", 404);
  throw std::system_error(error, std::system_category(), "open a file to serve it");
}

detail::representation describe_file(const struct stat& status) {
  const auto size = static_cast<std::uint64_t>(status.st_size);
  std::string tag = "\"";
  for (const std::int64_t part : {status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size}) {
    detail::append_number(tag, static_cast<std::uint64_t>(part), 16);
    tag += '-';
  }
  tag.back() = '"';
  // Last-Modified must not be later than Date (RFC 9110, section 8.8.2.1).
  const std::int64_t present = detail::present_date();
  return {size, std::min<std::int64_t>(status.st_mtim.tv_sec, present), std::move(tag), present};
}

response serve_file(const request& asked, confined_file file, std::string_view name) {
  const detail::representation whole = describe_file(file.status());
  const detail::selection part = detail::select_part(asked, whole);
  response made{part.status};
  constexpr std::size_t usual_size = 256;
  detail::header_access::reserve(made.headers, usual_size);
  const auto add = [&made](std::string_view field, std::string_view value) {
    detail::header_access::add_unchecked(made.headers, field, value);
  };
  add("ETag", whole.tag);
  add("Last-Modified", detail::format_date(whole.modified));
  if (part.status == 416) add("Content-Range", "bytes */" + std::to_string(whole.size));
  if (!made.ok()) return made;

  if (part.status == 206) {
    add("Content-Range", "bytes " + std::to_string(part.offset) + '-' +
                             std::to_string(part.offset + part.size - 1) + '/' +
                             std::to_string(whole.size));
  }
  add("Content-Type", content_type_of(name));
  add("X-Content-Type-Options", "nosniff");
  add("Accept-Ranges", "bytes");
  // An empty body says nothing of its length in an answer to HEAD.
  if (part.size == 0) add("Content-Length", "0");
  if (part.size <= worth_reading && asked.method() == "GET")
    made.body = file.read(part.offset, part.size);
  else
    made.body = body(std::move(file).release(), part.size, part.offset);
  return made;
}

class file_server {
 public:
  file_server(const std::string& root, static_options options)
      : root_(confined_file::check_root(root)), options_(std::move(options)) {}

  auto operator()(request& asked) const {
    return blocking([this, &asked] { return respond(asked); });
  }

 private:
  [[nodiscard]] response respond(const request& asked) const {
    if (asked.method() != "GET" && asked.method() != "HEAD") {
      response refusal = text("Method Not Allowed\n", 405);
      refusal.headers.add("Allow", "GET, HEAD");
      return refusal;
    }
    const std::string path(asked.rest_of_path());
    if (has_disguised_slash(asked)) return refusal_for(ENOENT);
    if (!options_.serve_hidden && is_hidden(path)) return refusal_for(ENOENT);
    confined_file found = confined_file::open(root_, path);
    if (found.error() != 0) return refusal_for(found.error());
    if (found.is_directory()) return serve_directory(asked, found, path);
    if (path.ends_with('/')) return refusal_for(ENOTDIR);
    return serve_file(asked, std::move(found), path);
  }

  [[nodiscard]] response serve_directory(const request& asked, const confined_file& directory,
                                         const std::string& path) const {
    // The links in its page need the slash. Being relative, the redirect stays on this site.
    const std::string_view target = asked.target();
    const std::string_view encoded = target.substr(0, target.find('?'));
    if (!encoded.ends_with('/')) {
      const std::string last(encoded.substr(encoded.rfind('/')));
      return redirect('.' + last + '/' + std::string(target.substr(encoded.size())), 301);
    }
    confined_file index = confined_file::open(root_, path + '/' + options_.index);
    if (index.error() == 0 && !index.is_directory())
      return serve_file(asked, std::move(index), options_.index);
    if (index.error() != 0 && index.error() != ENOENT) return refusal_for(index.error());
    return options_.list_directories ? listing(asked, directory) : refusal_for(ENOENT);
  }

  [[nodiscard]] response listing(const request& asked, const confined_file& directory) const {
    const std::string title = escape_html(asked.path());
    std::string page =
        "<!doctype html>\n<title>" + title + "</title>\n<h1>" + title + "</h1>\n<ul>\n";
    for (const std::string& entry : directory.list()) {
      if (!options_.serve_hidden && is_hidden(entry)) continue;
      const std::size_t slash = std::min(entry.find('/'), entry.size());
      page.append("<li><a href=\"").append(percent_encode(entry.substr(0, slash)));
      page.append(entry, slash).append("\">").append(escape_html(entry)).append("</a>\n");
    }
    return html(page + "</ul>\n");
  }

  std::string root_;
  static_options options_;
};

}  // namespace

handler static_files(const std::string& root, static_options options) {
  if (options.index.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
    throw std::invalid_argument("weft::http::static_files: the index must be a plain file name");
  return file_server(root, std::move(options));
}

}  // namespace weft::http
