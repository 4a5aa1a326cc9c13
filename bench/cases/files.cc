// Files, all in the page cache, and subprocesses.
#include <array>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "bench/cases/case.h"

namespace everyday {
namespace {

using weft::file;
using weft::file_mode;

template <form F>
F append_records(int64_t count) {
  const std::string record(100, 'x');
  file log = co_await file::open("output", file_mode::append);
  for (int64_t i = 0; i < count; ++i) co_await log.write_all(record);
  co_return (co_await log.stat()).size;
}

task append_buffered(int64_t count) {
  const std::string record(100, 'x');
  file log = co_await file::open("output", file_mode::append);
  weft::buffered_writer out(log);
  for (int64_t i = 0; i < count; ++i) co_await out.write_all(record);
  co_await out.flush();
  co_return (co_await log.stat()).size;
}

template <form F>
F read_pages(int64_t count) {
  file data = co_await file::open("www/1m.bin");
  std::array<char, 4096> page;
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) bytes += co_await data.read_at(i % 256 * 4096, page);
  co_return bytes;
}

task read_whole(const char* path, int64_t count) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    file data = co_await file::open(path);
    std::string content((co_await data.stat()).size, '\0');
    bytes += co_await data.read_at(0, content);
  }
  co_return bytes;
}

task read_in_chunks(int64_t count) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    auto each = weft::chunks(co_await file::open("www/1m.bin"));
    while (const auto chunk = co_await each.next()) bytes += std::ssize(*chunk);
  }
  co_return bytes;
}

task create_and_remove(int64_t count) {
  const std::string content(1024, 'x');
  int64_t done = 0;
  for (; done < count; ++done) {
    file made = co_await file::open("output", file_mode::create_new);
    co_await made.write_all(content);
    made.close();
    co_await file::remove("output");
  }
  co_return done;
}

task copy_file(int64_t count) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    file from = co_await file::open("www/1m.bin");
    file to = co_await file::open("output", file_mode::create_new);
    bytes += co_await weft::copy(from, to);
    co_await file::remove("output");
  }
  co_return bytes;
}

task open_and_close(const char* path, int64_t count) {
  int64_t opened = 0;
  for (int64_t i = 0; i < count; ++i)
    if (co_await weft::attempt(file::open(path))) ++opened;
  co_return opened;
}

task stat_by_path(int64_t count) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) bytes += (co_await file::stat("www/1k.bin")).size;
  co_return bytes;
}

constexpr int64_t lines_in_file = 20'000;

template <form F, std::constructible_from<std::string_view> Line>
F file_lines(int64_t count) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count / lines_in_file; ++i) {
    file text = co_await file::open("lines.txt");
    weft::async_generator<Line> each;
    if constexpr (std::same_as<Line, std::string>)
      each = weft::lines(text);
    else
      each = weft::line_views(text);
    while (const auto line = co_await each.next()) bytes += std::ssize(*line);
  }
  co_return bytes;
}

task run_echo(int64_t count) {
  const std::vector<std::string> command{"/bin/echo", "hello"};
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i)
    bytes += std::ssize((co_await weft::run_process(command)).output);
  co_return bytes;
}

const auto file_cases = std::to_array<timed_case>({
    {"file_append/direct", append_records<task>, append_records<plain>},
    {"file_append/buffered", append_buffered},
    {"file_read_4k", read_pages<task>, read_pages<plain>},
    {"file_whole/1k", +[](int64_t count) { return read_whole("www/1k.bin", count); }},
    {"file_whole/1m", +[](int64_t count) { return read_whole("www/1m.bin", count); }},
    {"file_whole/chunks", read_in_chunks},
    {"file_create", create_and_remove},
    {"file_copy", copy_file},
    {"file_open/present", +[](int64_t count) { return open_and_close("www/1k.bin", count); }},
    {"file_open/missing", +[](int64_t count) { return open_and_close("www/none", count); }},
    {"file_stat", stat_by_path},
    {"file_lines/owned", file_lines<task, std::string>, file_lines<plain, std::string>},
    {"file_lines/views", file_lines<task, std::string_view>},
    {"subprocess", run_echo},
});

}  // namespace
}  // namespace everyday
