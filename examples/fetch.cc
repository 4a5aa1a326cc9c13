// Fetches many URLs, a few at a time, and prints the status and the size of each as it ends.
//
//   tools/run fetch http://127.0.0.1:8080/ http://127.0.0.1:8080/count/3
//   tools/run fetch --parallel 32 < urls.txt
//
// With --print it prints the bodies instead. It exits with 1 unless every response was a 2xx.
#include <weft/io/http.h>
#include <weft/weft.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace {

namespace http = weft::http;

constexpr const char* usage =
    "usage: fetch [--parallel 8] [--timeout 60] [--print] [--ca FILE] [--cert FILE --key FILE]\n"
    "             [URL...]\n"
    "With no URL it reads them from standard input, one to a line. The timeout is in seconds.\n";

struct job {
  http::client web;
  bool print;
  weft::file output = weft::standard_output();
  std::atomic<bool> failed = false;
};

// What is to be printed for it.
weft::task<std::string> fetch(job& all, std::string url) {
  http::client_response got = co_await all.web.get(url);
  if (!got.ok()) all.failed = true;
  if (all.print) co_return co_await got.body.text();
  std::uint64_t size = 0;
  auto chunks = got.body.chunks();
  while (const auto chunk = co_await chunks.next()) size += chunk->size();
  co_return std::to_string(got.status) + ' ' + std::to_string(size) + ' ' + url + '\n';
}

// Holds its place until it ends.
weft::task<> fetch_and_tell(job& all, std::string url,
                            [[maybe_unused]] weft::semaphore::permit place) {
  std::string told;
  try {
    told = co_await fetch(all, url);
  } catch (const std::exception& error) {
    all.failed = true;
    (void)std::fprintf(stderr, "fetch: %s: %s\n", url.c_str(), error.what());
  }
  co_await all.output.write_all(told);
}

weft::async_generator<std::string> each_url(std::vector<std::string> given) {
  for (const std::string& url : given) co_yield url;
  if (!given.empty()) co_return;
  auto lines = weft::lines(weft::standard_input());
  while (const auto line = co_await lines.next())
    if (line->find_first_not_of(" \t") != std::string::npos) co_yield *line;
}

weft::task<int> fetch_all(std::vector<std::string> given, http::client web, int parallel,
                          bool print) {
  job all{web, print};
  weft::semaphore places(parallel);
  auto urls = each_url(std::move(given));
  co_await weft::with_scope([&](weft::scope& fetches) -> weft::task<> {
    while (auto url = co_await urls.next()) {
      auto place = co_await places.hold();
      fetches.go(fetch_and_tell(all, std::move(*url), std::move(place)));
    }
  });
  co_return all.failed ? 1 : 0;
}

struct misuse : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

int positive(const std::string& flag, std::string_view digits) {
  int number = 0;
  const auto [end, failed] = std::from_chars(digits.begin(), digits.end(), number);
  if (failed != std::errc() || end != digits.end() || number <= 0)
    throw misuse(flag + " needs a positive whole number");
  return number;
}

http::client make_client(std::map<std::string, std::string>& flags) {
  if (flags["--cert"].empty() != flags["--key"].empty())
    throw misuse("--cert and --key go together");
  weft::tls_client_options tls;
  if (!flags["--ca"].empty()) tls.trusted = weft::pem::file(flags["--ca"]);
  if (!flags["--cert"].empty())
    tls.identity = {weft::pem::file(flags["--cert"]), weft::pem::file(flags["--key"])};

  http::client_options options;
  options.total_timeout = std::chrono::seconds(positive("--timeout", flags["--timeout"]));
  if (tls.trusted || tls.identity) options.tls.emplace(tls);
  return http::client(options);
}

}  // namespace

int main(int argc, char** argv) try {
  std::map<std::string, std::string> flags{
      {"--parallel", "8"}, {"--timeout", "60"}, {"--ca", ""}, {"--cert", ""}, {"--key", ""}};
  std::vector<std::string> urls;
  bool print = false;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--help") return std::fputs(usage, stdout) < 0 ? 1 : 0;
    if (word == "--print")
      print = true;
    else if (!word.starts_with('-'))
      urls.push_back(word);
    else if (!flags.contains(word))
      throw misuse("unknown option " + word);
    else if (++i == argc || *argv[i] == '\0')
      throw misuse(word + " needs a value");
    else
      flags[word] = argv[i];
  }
  const int parallel = positive("--parallel", flags["--parallel"]);
  return weft::run(fetch_all(std::move(urls), make_client(flags), parallel, print));
} catch (const misuse& error) {
  (void)std::fprintf(stderr, "fetch: %s\n%s", error.what(), usage);
  return 2;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "fetch: %s\n", error.what());
  return 1;
}
