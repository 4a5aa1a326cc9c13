// What needs no connection: headers, URLs, bodies, routes and static files.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <string>
#include <vector>

#include <weft/io/http.h>
#include <weft/io/http/internal/date.h>
#include <weft/test/support/io.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace weft;
using doctest::Contains;
using http::request;
using http::response;

struct reply {
  int status;
  http::headers headers;
  std::string text;

  std::string operator[](std::string_view name) const {
    return std::string(headers.get(name).value_or("none"));
  }
};

reply call(const http::handler& respond, std::string_view method, std::string_view target,
           const http::headers& fields = {}) {
  request asked(method, target);
  asked.headers = fields;
  return run(
      [&]() -> task<reply> {
        response answer = co_await respond(asked);
        std::string text = co_await answer.body.text();
        co_return reply{answer.status, answer.headers, std::move(text)};
      },
      test::one_thread);
}

http::handler says(const std::string& what) {
  return [what](request&) { return http::text(what); };
}

TEST_CASE("headers keep their order and repeats, and ignore case") {
  http::headers all{{"Accept", " a "}, {"X-Empty", ""}, {"accept", "b: c"}};
  CHECK(all.get("ACCEPT") == "a");
  CHECK(all.get("x-empty") == "");
  CHECK(all.get_all("Accept") == std::vector<std::string_view>{"a", "b: c"});
  CHECK_FALSE(all.contains("Acc"));
  all.set("Accept", all.get_all("Accept").back());
  for (int i = 0; i < 40; ++i) all.add("Copy", *all.get("Accept"));
  CHECK(all.get_all("Copy").back() == "b: c");
  all.remove("copy");
  std::string listed;
  for (const auto [name, value] : all) listed.append(name).append("=").append(value).append(";");
  CHECK(listed == "X-Empty=;Accept=b: c;");
}

TEST_CASE("a header cannot carry a line break") {
  http::headers all{{"A", "kept"}};
  for (const std::string_view value : {std::string_view("x\r\nB: y"), std::string_view("x\n"),
                                       std::string_view("\rx"), std::string_view("x\0y", 3)}) {
    CHECK_THROWS_WITH_AS(all.add("A", value), Contains("\"A\""), std::invalid_argument);
    CHECK_THROWS_AS(all.set("A", value), std::invalid_argument);
    CHECK_THROWS_AS(http::redirect(value), std::invalid_argument);
  }
  for (const char* name : {"", "A B", "A:", "A\r\nB"})
    CHECK_THROWS_AS(all.add(name, "x"), std::invalid_argument);
  CHECK(all.get_all("A") == std::vector<std::string_view>{"kept"});
}

TEST_CASE("a URL is taken apart and put in normal form") {
  const http::url full("HTTPS://Example.TEST:8443/a b/../é?q=x y#part");
  CHECK(full.to_string() == "https://example.test:8443/%C3%A9?q=x%20y");
  CHECK(http::url("http://h:80").to_string() == "http://h/");
  CHECK(http::url("https://h?x").host_and_port() == "h:443");
  CHECK(http::url("http://h?x").target() == "/?x");
  CHECK(http::url("http://[::1]:81/").host() == "::1");
  CHECK(http::url("http://[::1]/").host_and_port() == "[::1]:80");
  for (const char* bad :
       {"", "h/x", "ftp://h", "http:/h", "http://", "http://h:0", "http://h:65536", "http://h:x",
        "http://a b", "http://[::1", "http://h/\r\nX: y", "http://h\\x"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(http::url{bad}, std::invalid_argument);
  }
}

TEST_CASE("a URL may be pasted as it is") {
  CHECK(http::url(" \thttp://h/a{b}[1]?q={\"n\":1}|^&p=100%&e=%7e\r\n").target() ==
        "/a%7Bb%7D%5B1%5D?q=%7B%22n%22:1%7D%7C%5E&p=100%25&e=%7e");
  const http::url with_user("http://me:p%40ss@word@h/");
  CHECK(with_user.credentials() == "me:p@ss@word");
  CHECK(with_user.to_string() == "http://h/");
  CHECK_THROWS_WITH(http::url("ftp://me:secret@h/"), Contains("\"...@h/\""));
  CHECK_THROWS_WITH(http::url("http://bücher.test/"), Contains("Punycode"));
  CHECK_THROWS_AS(http::url("http://good.test\\@evil.test/"), std::invalid_argument);
  CHECK_THROWS_AS(request("GET", "http://me@h/"), std::invalid_argument);
}

TEST_CASE("references resolve as RFC 3986 says") {
  const http::url base("http://a/b/c/d;p?q");
  const auto to = [&](const char* reference) { return base.resolve(reference).to_string(); };
  CHECK(to("g") == "http://a/b/c/g");
  CHECK(to("./g/.") == "http://a/b/c/g/");
  CHECK(to("/g") == "http://a/g");
  CHECK(to("//g") == "http://g/");
  CHECK(to("?y") == "http://a/b/c/d;p?y");
  CHECK(to("#s") == "http://a/b/c/d;p?q");
  CHECK(to("..") == "http://a/b/");
  CHECK(to("../../../g") == "http://a/g");
  CHECK(to("g?y/../x:z") == "http://a/b/c/g?y/../x:z");
  CHECK(to("https://b/") == "https://b/");
  CHECK_THROWS_AS(to("file:///x"), std::invalid_argument);
}

TEST_CASE("every byte survives percent-encoding, and a query is decoded") {
  std::string all;
  for (int c = 0; c < 256; ++c) all += static_cast<char>(c);
  CHECK(http::percent_decode(http::percent_encode(all)) == all);
  CHECK(http::percent_decode("a+%2b") == "a++");
  CHECK_FALSE(http::percent_decode("%4"));

  const request asked("GET", "/a%20b?x=1+2&y=%26%3D&&x=again&flag&odd=100%");
  CHECK(asked.path() == "/a b");
  CHECK(asked.query("x") == "1 2");
  CHECK(asked.query("y") == "&=");
  CHECK(asked.query("flag") == "");
  CHECK(asked.query("odd") == "100%");
  CHECK_FALSE(asked.query("z"));
  CHECK(asked.query().size() == 5);
}

TEST_CASE("a path with a dot segment or a NUL reaches no handler, however it is spelled") {
  for (const char* target :
       {"/..", "/a/../b", "/a/./b", "/%2e%2E/x", "/a%2f..%2fb", "/a%00", "/%zz", "a", "*"}) {
    CAPTURE(target);
    CHECK_THROWS_AS(request("GET", target), std::invalid_argument);
  }
  CHECK(request("GET", "/..a/...").path() == "/..a/...");
}

async_generator<std::string> letters() {
  for (const char* each : {"ab", "", "cd"}) co_yield each;
}

TEST_CASE("a body is read once, and no further than the limit") {
  http::body whole = "abcd";
  CHECK(run([&] { return whole.text(4); }) == "abcd");
  CHECK_THROWS_AS((void)whole.chunks(), std::logic_error);
  CHECK(run([] { return http::body(letters()).text(4); }) == "abcd");
  CHECK_THROWS_WITH(run([] { return http::body(letters()).text(3); }), Contains("at most 3 bytes"));
}

TEST_CASE("the most specific route wins, and gets its parameters decoded") {
  http::router routes;
  routes
      .get("/users/{rest...}",
           [](request& r) { return http::text("rest " + std::string(r.param("rest"))); })
      .get("/users/{id}/posts/{post}",
           [](request& r) -> task<response> {
             co_await yield();
             co_return http::text(std::string(r.param("id")) + '|' + std::string(r.param("post")));
           })
      .get("/users/{name}", [](request& r) { return http::text(r.param("name")); })
      .get("/users/me", says("myself"))
      .get("/users/me/photo", says("photo"))
      .get("/wrong/{a}", [](request& r) { return http::text(r.param("b")); })
      .get("/", says("home"));
  const auto get = [&](const char* target) { return call(routes, "GET", target).text; };
  CHECK(get("/") == "home");
  CHECK(get("/users/me?x") == "myself");
  CHECK(get("/users/%6de") == "myself");
  CHECK(get("/users/a%2Fb") == "a/b");
  CHECK(get("/users/me/posts/7") == "me|7");
  CHECK(get("/users/me/posts") == "rest me/posts");
  CHECK(get("/users/") == "rest ");
  CHECK(call(routes, "GET", "/users").status == 404);
  CHECK(call(routes, "OPTIONS", "*").status == 404);
  CHECK(call(http::router(), "GET", "/").status == 404);
  CHECK_THROWS_WITH_AS(get("/wrong/1"), Contains("\"b\""), std::logic_error);
}

TEST_CASE("another method gets 405 with those that are allowed") {
  http::router routes;
  routes.get("/a", says("get"))
      .del("/{x}", says("delete"))
      .any("/b", says("any"))
      .get("/b", says("b"));
  const reply refused = call(routes, "POST", "/a");
  CHECK(refused.status == 405);
  CHECK(refused["Allow"] == "GET, HEAD, DELETE");
  CHECK(call(routes, "DELETE", "/a").text == "delete");
  CHECK(call(routes, "HEAD", "/b").text == "b");
  CHECK(call(routes, "PURGE", "/b").text == "any");
}

TEST_CASE("each shorthand gives its method or its content type") {
  http::router routes;
  routes.put("/", [](request&) { return http::json("{}", 201); }).patch("/", [](request&) {
    return http::html("<p>");
  });
  const reply made = call(routes, "PUT", "/");
  CHECK(made.status == 201);
  CHECK(made.text == "{}");
  CHECK(made["Content-Type"] == "application/json");
  CHECK(call(routes, "PATCH", "/")["Content-Type"] == "text/html; charset=utf-8");
}

TEST_CASE("bad and conflicting patterns are refused") {
  http::router routes;
  routes.get("/a/{x}", says(""));
  for (const char* bad :
       {"", "a", "/{}", "/{...}", "/x{y}", "/{a", "/{a...}/b", "/{a}/{a}", "/a/{y}"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(routes.get(bad, says("")), std::invalid_argument);
  }
  CHECK_THROWS_AS(routes.route("G T", "/", says("")), std::invalid_argument);
}

http::middleware marks(const std::string& name) {
  return [name](request& asked, const http::handler& next) -> task<response> {
    if (asked.query("stop") == name) co_return http::text("stopped", 403);
    response answer = co_await next(asked);
    answer.headers.set("Trail", std::string(answer.headers.get("Trail").value_or("")) + name);
    co_return answer;
  };
}

TEST_CASE("middleware nests in order, sees misses too, and can answer alone") {
  http::router routes;
  routes.use(marks("a")).get("/", http::wrap(says("in"), marks("c"))).use(marks("b"));
  CHECK(call(routes, "GET", "/")["Trail"] == "cba");
  CHECK(call(routes, "GET", "/missing")["Trail"] == "ba");
  const reply stopped = call(routes, "GET", "/?stop=b");
  CHECK(stopped.status == 403);
  CHECK(stopped["Trail"] == "a");
}

// A directory "www" to serve, with secrets beside it.
struct site {
  site() {
    write("secret.txt", "secret");
    write("www-private/secret.txt", "secret");
    write("www/digits.TXT", "0123456789");
    write("www/docs/index.html", "<p>docs");
    write("www/.git/config", "secret");
  }

  void write(const std::string& name, const std::string& content) const {
    const std::filesystem::path path = top + '/' + name;
    std::filesystem::create_directories(path.parent_path());
    std::FILE* const file = std::fopen(path.c_str(), "w");
    REQUIRE(std::fwrite(content.data(), 1, content.size(), file) == content.size());
    REQUIRE(std::fclose(file) == 0);
  }
  void link(const std::string& name, const std::string& to) const {
    std::filesystem::create_symlink(to, top + "/www/" + name);
  }
  [[nodiscard]] reply get(std::string_view target, const http::headers& fields = {}) const {
    return call(http::static_files(top + "/www", options), "GET", target, fields);
  }

  test::scratch_directory scratch;
  std::string top = scratch.path();
  http::static_options options;
};

TEST_CASE_FIXTURE(site, "files are served with their types, and directories by their index") {
  CHECK(get("/digits.TXT").text == "0123456789");
  CHECK(get("/digits.TXT")["Content-Type"] == "text/plain; charset=utf-8");
  CHECK(get("/docs/").text == "<p>docs");
  CHECK(get("/docs/")["Content-Type"] == "text/html; charset=utf-8");
  CHECK(get("/docs?a=b")["Location"] == "./docs/?a=b");
  for (const char* missing : {"/", "/nothing", "//digits.TXT", "/digits.TXT/", "/digits.TXT/x"})
    CHECK(get(missing).status == 404);
  CHECK(get('/' + std::string(5000, 'x')).status == 404);

  std::string large;
  for (int i = 0; large.size() < 400'000; ++i) large += std::to_string(i);
  write("www/large", large);
  CHECK((get("/large").text == large));
  CHECK((get("/large", {{"Range", "bytes=7-"}}).text == large.substr(7)));
  CHECK(get("/large")["Content-Type"] == "application/octet-stream");

  http::router routes;
  routes.any("/assets/{file...}", http::static_files(top + "/www"));
  CHECK(call(routes, "GET", "/assets/docs/index.html").text == "<p>docs");
  CHECK(call(routes, "PUT", "/assets/digits.TXT").status == 405);
  CHECK_THROWS_WITH(http::static_files(top + "/secret.txt"), Contains("Not a directory"));
}

TEST_CASE_FIXTURE(site, "nothing outside the root, hidden or special is served") {
  link("up", "..");
  link("out", "../secret.txt");
  link("absolute", top + "/secret.txt");
  link("sibling", "../www-private");
  link("loop", "loop");
  write("www/trap/other", "");
  link("trap/index.html", "../../secret.txt");
  REQUIRE(mkfifo((top + "/www/fifo").c_str(), 0600) == 0);
  for (const std::string& target : std::vector<std::string>{
           "/up/secret.txt", "/up/", "/out", "/absolute", "/sibling/secret.txt", "/loop", "/trap/",
           "/fifo", "/.git/config", "/%2egit/config", '/' + top + "/secret.txt"}) {
    CAPTURE(target);
    CHECK(get(target).status == 404);
  }
  link("inside", top + "/www/docs");
  CHECK(get("/inside/index.html").text == "<p>docs");
  link("docs/again", "../docs");
  link("back", "../www/docs");
  CHECK(get("/docs/again/").text == "<p>docs");
  CHECK(get("/back/index.html").text == "<p>docs");
  write("www/.well-known/x", "known");
  CHECK(get("/.well-known/x").text == "known");
  options.serve_hidden = true;
  CHECK(get("/.git/config").status == 200);
}

TEST_CASE_FIXTURE(site, "an encoded slash does not lead around the route that guards a directory") {
  http::router routes;
  routes.get("/docs/{path...}", [](http::request&) { return http::text("who are you?", 401); })
      .get("/{path...}", http::static_files(top + "/www"));
  for (const char* guarded : {"/docs/index.html", "/%64ocs/index.html"})
    CHECK(call(routes, "GET", guarded, {}).status == 401);
  for (const char* disguised : {"/docs%2Findex.html", "/docs%2findex.html", "//docs/index.html"})
    CHECK(call(routes, "GET", disguised, {}).status == 404);
  CHECK(call(routes, "GET", "/digits.TXT?from=%2F//", {}).status == 200);
}

TEST_CASE_FIXTURE(site, "names in a listing stay text") {
  options.list_directories = true;
  write("www/<b onx=\"y\">&.txt", "");
  const std::string page = get("/").text;
  CHECK(
      page.find("href=\"%3Cb%20onx%3D%22y%22%3E%26.txt\">&lt;b onx=&quot;y&quot;&gt;&amp;.txt<") !=
      std::string::npos);
  CHECK(page.find("href=\"docs/\"") != std::string::npos);
  CHECK(page.find(".git") == std::string::npos);
}

TEST_CASE_FIXTURE(site, "one range gives that part or 416, and any other Range the whole file") {
  const auto part = [&](const char* range) {
    const reply got = get("/digits.TXT", {{"Range", range}});
    return std::to_string(got.status) + ' ' + got["Content-Range"] + ' ' + got.text;
  };
  CHECK(part("bytes=2-4") == "206 bytes 2-4/10 234");
  CHECK(part("bytes=8-") == "206 bytes 8-9/10 89");
  CHECK(part("bytes=9-99999999999999999999999") == "206 bytes 9-9/10 9");
  CHECK(part("bytes=-3") == "206 bytes 7-9/10 789");
  CHECK(part("bytes=-30") == "206 bytes 0-9/10 0123456789");
  CHECK(part("bytes=10-") == "416 bytes */10 ");
  CHECK(part("bytes=-0") == "416 bytes */10 ");
  for (const char* ignored : {"bytes=4-2", "bytes=0-1,3-4", "bytes=-", "bytes=3", "lines=1-2", ""})
    CHECK(part(ignored) == "200 none 0123456789");
}

TEST_CASE_FIXTURE(site, "conditions are judged by the tag first, and then by the date") {
  const std::array<timespec, 2> times{{{784111777, 0}, {784111777, 0}}};
  REQUIRE(utimensat(AT_FDCWD, (top + "/www/digits.TXT").c_str(), times.data(), 0) == 0);
  const std::string date = "Sun, 06 Nov 1994 08:49:37 GMT";
  const std::string earlier = "Sun, 06 Nov 1994 08:49:36 GMT";
  const std::string tag = get("/digits.TXT")["ETag"];
  const auto status = [&](const http::headers& fields) {
    return get("/digits.TXT", fields).status;
  };

  CHECK(get("/digits.TXT")["Last-Modified"] == date);
  for (const char* same :
       {date.c_str(), "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"})
    CHECK(status({{"If-Modified-Since", same}}) == 304);
  CHECK(status({{"If-Modified-Since", earlier}}) == 200);
  CHECK(status({{"If-Modified-Since", "soon"}}) == 200);
  CHECK(status({{"If-None-Match", "\"x\", W/" + tag}}) == 304);
  CHECK(status({{"If-None-Match", "\"x\""}, {"If-Modified-Since", date}}) == 200);
  CHECK(status({{"If-Match", tag}}) == 200);
  CHECK(status({{"If-Match", "W/" + tag}}) == 412);
  CHECK(status({{"If-Unmodified-Since", earlier}}) == 412);
  CHECK(status({{"Range", "bytes=1-"}, {"If-Range", tag}}) == 206);
  CHECK(status({{"Range", "bytes=1-"}, {"If-Range", date}}) == 206);
  CHECK(status({{"Range", "bytes=1-"}, {"If-Range", "\"old\""}}) == 200);
  write("www/digits.TXT", "9876543210");
  CHECK(status({{"If-None-Match", tag}}) == 200);
}

TEST_CASE_FIXTURE(site, "a date that is still to come hides no change") {
  const auto set_date = [&](std::time_t seconds) {
    const std::array<timespec, 2> times{{{seconds, 0}, {seconds, 0}}};
    REQUIRE(utimensat(AT_FDCWD, (top + "/www/digits.TXT").c_str(), times.data(), 0) == 0);
  };
  const std::time_t start = std::time(nullptr);
  set_date(start + 86'400);
  const std::string stated = get("/digits.TXT")["Last-Modified"];
  CHECK(http::detail::parse_date(stated) >= start);
  CHECK(http::detail::parse_date(stated) <= http::detail::present_date());
  CHECK(get("/digits.TXT", {{"Range", "bytes=1-"}, {"If-Range", stated}}).status == 200);

  set_date(start - 10);
  const std::string tomorrow = http::detail::format_date(start + 86'400);
  CHECK(get("/digits.TXT", {{"If-Modified-Since", tomorrow}}).status == 200);
}

TEST_CASE_FIXTURE(site, "a condition is read as RFC 9110 has it") {
  const std::string date = get("/digits.TXT")["Last-Modified"];
  const auto status = [&](const http::headers& fields) {
    return get("/digits.TXT", fields).status;
  };
  CHECK(status({{"If-Modified-Since", date}}) == 304);
  CHECK(status({{"If-Modified-Since", date}, {"If-Modified-Since", date}}) == 200);
  CHECK(status({{"If-None-Match", "*"}}) == 304);
  CHECK(status({{"If-None-Match", "\"a,*,b\""}}) == 200);
  CHECK(http::detail::parse_date("Wednesday, 01-Jan-70 00:00:00 GMT") ==
        http::detail::parse_date("Wed, 01 Jan 2070 00:00:00 GMT"));
}

}  // namespace
