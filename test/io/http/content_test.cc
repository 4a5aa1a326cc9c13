// Cookies, multipart forms and compression. None needs a connection.
#include <doctest/doctest.h>

#include <random>
#include <string>
#include <vector>

#include <weft/io/http/internal/gzip.h>
#include <weft/test/support/http_site.h>

namespace {

using namespace std::string_literals;
using namespace weft;
using namespace test::raw_http;
using doctest::Contains;

TEST_CASE("cookies are read as browsers send them, and set so that they stay text") {
  request asked("GET", "/");
  asked.headers = {{"Cookie", "flag; a=1;b = \"x y\" ; a=2; token=x==; empty="}, {"cookie", "c=3"}};
  std::string found;
  for (const char* name : {"a", "b", "c", "token", "empty", "flag", "A"})
    found.append(asked.cookie(name).value_or("none")) += '|';
  CHECK(found == "1|x y|3|x==||none|none|");

  response answer;
  http::set_cookie(answer, {.name = "id", .value = "7"});
  http::set_cookie(answer, {"id", "", 0s, "/a", "h.test", false, false, http::same_site::strict});
  for (const http::cookie& bad : std::vector<http::cookie>{
           {"a b", "x"},
           {"a", "x; Domain=evil"},
           {"a", "x\r\n"},
           {"a", std::string(4096, 'x')},
           {.name = "a", .path = "/;Secure"},
           {.name = "__Host-a", .domain = "h.test"},
           {.name = "a", .secure = false, .same_site = http::same_site::none}})
    CHECK_THROWS_AS(http::set_cookie(answer, bad), std::invalid_argument);
  CHECK(answer.headers.get_all("Set-Cookie") ==
        std::vector<std::string_view>{"id=7; Path=/; Secure; HttpOnly; SameSite=Lax",
                                      "id=; Path=/a; Domain=h.test; Max-Age=0; SameSite=Strict"});
}

TEST_CASE("any text comes back from a cookie, whatever stands around it") {
  std::mt19937 random(1);
  const auto noise = [&](std::string_view letters) {
    std::string made(random() % 8, ' ');
    for (char& each : made) each = letters[random() % letters.size()];
    return made;
  };
  for (int round = 0; round < 1000; ++round) {
    const std::string text = noise("a ;=\",\\\r\n%\xff");
    response answer;
    http::set_cookie(answer, {"id", http::percent_encode(text)});
    const std::string_view line = *answer.headers.get("Set-Cookie");
    request asked("GET", "/");
    asked.headers.add("Cookie", noise("x=;\" ") + ';' +
                                    std::string(line.substr(0, line.find(';'))) + ';' +
                                    noise("id=;\" "));
    REQUIRE(http::percent_decode(*asked.cookie("id")) == text);
  }
}

// Each part as name(filename)=content, and then the status of any error.
std::string parts_of(const std::string& form, std::size_t piece, http::multipart_limits limits = {},
                     const char* type = "Multipart/Form-Data; charset=x; boundary=\"b;1\"") {
  request asked("POST", "/", cut_up(form, piece));
  asked.headers.add("Content-Type", type);
  std::string found;
  const auto read = [&]() -> task<> {
    auto parts = asked.parts(limits);
    while (auto part = co_await parts.next()) {
      found += part->name + (part->filename ? '(' + *part->filename + ")=" : "=");
      if (part->name != "skipped") found += co_await part->body.text() + '|';
    }
  };
  try {
    wait(read());
  } catch (const http::error& refused) {
    found += std::to_string(refused.status());
  }
  return found;
}

std::string part(const std::string& disposition, const std::string& content) {
  return "--b;1\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n";
}

const std::string last = "--b;1--\r\n";

TEST_CASE("a form is cut into its parts, and file names are made safe") {
  const std::string form =
      "preamble\r\n" + part("name=a", "1\r\n--b;1x\r") + part("name=\"skipped\"", "unread") +
      part("name=\"q%22\"; filename=\"C:\\dir\\a;b\\\".txt\"", "") +
      part("name=f; filename=\"../../etc/passwd\"", "x") + part("name=g; filename=\"..\"", "") +
      part("name=h; filename=x;\r\n filename*=UTF-8''..%2F%C3%A9%0A", "y") +
      "--b;1 \r\nContent-Disposition: form-data; name=bare\r\n\r\n--b;1--";
  for (const std::size_t piece : {1, 2, 7, 1000}) {
    CHECK(parts_of(form, piece) ==
          "a=1\r\n--b;1x\r|skipped=q\"(a;b\".txt)=|f(passwd)=x|g()=|h(é)=y|bare=|");
  }
  CHECK(parts_of(last, 1).empty());
  CHECK(parts_of(part(R"(name="a\"; filename="f")", "") + last, 9) == "a\\(f)=|");
}

TEST_CASE("a form that is cut short, malformed or past a limit is refused") {
  const std::string one = part("name=a", "1");
  CHECK(parts_of(one + last, 9, {}, "text/plain") == "415");
  CHECK(parts_of(one + last, 9, {}, "multipart/form-data") == "400");
  CHECK(parts_of(one, 9) == "a=400");
  CHECK(parts_of(one + "--b;1\r\nno colon\r\n\r\n\r\n" + last, 9) == "a=1|400");
  CHECK(parts_of(one + one + last, 9, {.max_parts = 1}) == "a=1|413");
  CHECK(parts_of(part("name=" + std::string(9000, 'x'), "") + last, 9) == "413");
  for (std::size_t limit = 30; limit < 50; ++limit) {
    CHECK(parts_of(one + last, 1, {.max_header_bytes = limit}) ==
          parts_of(one + last, 1000, {.max_header_bytes = limit}));
  }

  request asked("POST", "/", one + one + last);
  asked.headers.add("Content-Type", "multipart/form-data; boundary=\"b;1\"");
  auto parts = asked.parts();
  auto first = wait(parts.next());
  (void)wait(parts.next());
  CHECK_THROWS_WITH(wait(first->body.text()), Contains("before asking for the next"));
}

TEST_CASE("random forms give their parts whatever the pieces, and damage gives the same in all") {
  std::mt19937 random(1);
  for (int round = 0; round < test::scaled(1000); ++round) {
    std::string form, expected;
    for (std::size_t count = random() % 4; count-- > 0;) {
      std::string content = "x";
      for (std::size_t size = random() % 12; size-- > 0;)
        content += std::array{"\r", "\n", "\r\n--b;", "-", "\r\n--b;1x"}[random() % 5];
      form += part("name=n", content);
      expected += "n=" + content + '|';
    }
    form += last;
    REQUIRE(parts_of(form, 1 + random() % 40) == expected);
    form.replace(random() % form.size(), random() % 3, random() % 2, "\r\n-\";"[random() % 5]);
    REQUIRE(parts_of(form, 1 + random() % 40) == parts_of(form, 1000));
  }
}

std::string gunzipped(http::body coded) {
  return wait(
      http::body(http::detail::decode_chunks(coded.chunks(), http::detail::coding::gzip)).text());
}

response compressed(response made, const char* accepted = "br, gzip;q=0.5") {
  request asked("GET", "/");
  asked.headers.add("Accept-Encoding", accepted);
  const http::handler inner = [&](request&) { return std::move(made); };
  return wait(http::wrap(inner, http::compress())(asked));
}

TEST_CASE("text is compressed for those who accept it, and nothing else is") {
  for (const std::size_t size : {1024, 300'000}) {
    const std::string page(size, 'x');
    response plain_page = http::html(page);
    plain_page.headers.add("ETag", "\"1\"").add("Accept-Ranges", "bytes");
    response got = compressed(std::move(plain_page));
    std::string fields;
    for (const auto [name, value] : got.headers) fields.append(value) += '|';
    CHECK(fields == "text/html; charset=utf-8|Accept-Encoding|gzip|W/\"1\"|");
    CHECK((gunzipped(std::move(got.body)) == page));
  }
  const std::string page(2000, 'x');
  for (const char* refusal : {"", "br", "gzip;q=0", "*, gzip; q=0.000"}) {
    const response got = compressed(http::text(page), refusal);
    CHECK((got.body.size() == 2000 && got.headers.get("Vary") == "Accept-Encoding"));
  }
  CHECK(compressed(http::text(page), "*").body.size() < 100);
  CHECK(compressed(http::text(page.substr(0, 1023))).body.size() == 1023);
  const response range = compressed(http::text(page, 206));
  CHECK((range.body.size() == 2000 && range.headers.contains("Vary")));
  for (const http::field spared : {http::field{"Content-Type", "image/png"},
                                   {"Content-Encoding", "br"},
                                   {"Cache-Control", "public, no-transform"}}) {
    response made = http::text(page);
    made.headers.set(spared.name, spared.value);
    CHECK(compressed(std::move(made)).body.size() == 2000);
  }
  response short_of_its_size = compressed(http::text({cut_up(page, 100), 2001}));
  CHECK_THROWS_AS(gunzipped(std::move(short_of_its_size.body)), std::length_error);
}

TEST_CASE("each piece of a live stream can be decoded as it comes") {
  response got = compressed(http::text(cut_up("onetwo", 3)));
  auto pieces = http::detail::decode_chunks(got.body.chunks(), http::detail::coding::gzip);
  for (const char* expected : {"one", "two"}) CHECK(wait(pieces.next()) == expected);
  CHECK_FALSE(wait(pieces.next()));
}

TEST_CASE("gzip is decoded in any pieces, and one that is cut short or damaged is an error") {
  const std::string first = http::detail::gzip_whole(std::string(200'000, 'a'), 6);
  const std::string both = first + http::detail::gzip_whole("b", 6);
  for (const std::size_t piece : {1, 3, 1000})
    CHECK((gunzipped(cut_up(both + "\r\n\0\0"s, piece)) == std::string(200'000, 'a') + 'b'));
  for (std::size_t size = 1; size < both.size(); size += 1 + size % 7)
    if (size != first.size()) CHECK_THROWS_AS(gunzipped(both.substr(0, size)), std::system_error);
  std::string damaged = first;
  damaged[first.size() - 6] ^= 1;
  CHECK_THROWS_WITH(gunzipped(damaged), Contains("incorrect data check"));
}

}  // namespace
