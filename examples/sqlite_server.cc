// A key-value service on SQLite, whose calls block. Each goes through blocking(), so a slow disk or
// a slow query holds up only its own client.
//
//   tools/run sqlite_server [--listen HOST:PORT] [--database FILE]
//
// A client sends lines: `set KEY VALUE` or `get KEY`.
#include <sqlite3.h>
#include <weft/io/stream/buffered_reader.h>
#include <weft/weft.h>

#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "examples/command_line.h"

namespace {

// Ordinary blocking code, which knows nothing of weft.
class store {
 public:
  explicit store(const std::string& file) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(file.c_str(), &opened);
    database_.reset(opened);
    if (status != SQLITE_OK) throw std::runtime_error(file + ": " + sqlite3_errstr(status));
    query("CREATE TABLE IF NOT EXISTS pairs (key TEXT PRIMARY KEY, value TEXT NOT NULL)", {});
  }

  void set(std::string_view key, std::string_view value) {
    query("INSERT OR REPLACE INTO pairs VALUES (?, ?)", {key, value});
  }

  std::optional<std::string> get(std::string_view key) {
    return query("SELECT value FROM pairs WHERE key = ?", {key});
  }

 private:
  // Gives the first column of the first row.
  std::optional<std::string> query(const char* sql, std::initializer_list<std::string_view> texts) {
    const std::lock_guard one_at_a_time(mutex_);
    sqlite3_stmt* prepared = nullptr;
    int status = sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owned(prepared, sqlite3_finalize);
    for (int place = 0; const std::string_view text : texts)
      if (status == SQLITE_OK)
        status = sqlite3_bind_text64(prepared, ++place, text.data(), text.size(), SQLITE_STATIC,
                                     SQLITE_UTF8);
    if (status == SQLITE_OK) status = sqlite3_step(prepared);
    if (status == SQLITE_DONE) return std::nullopt;
    if (status != SQLITE_ROW) throw std::runtime_error(sqlite3_errmsg(database_.get()));
    const auto* const first = reinterpret_cast<const char*>(sqlite3_column_text(prepared, 0));
    return std::string(first, static_cast<std::size_t>(sqlite3_column_bytes(prepared, 0)));
  }

  std::mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
};

// Takes the first word off `line`.
std::string_view next_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

weft::task<std::string> answer(store& pairs, std::string_view line) {
  const std::string_view command = next_word(line);
  const std::string_view key = next_word(line);
  if (command == "set" && !key.empty()) {
    co_await weft::blocking([&] { pairs.set(key, line); });
    co_return "ok";
  }
  if (command == "get" && !key.empty() && line.empty()) {
    const auto found = co_await weft::blocking([&] { return pairs.get(key); });
    co_return found ? "value " + *found : "not found";
  }
  co_return "error: send `set KEY VALUE` or `get KEY`";
}

weft::task<> converse(store& pairs, weft::tcp_stream client) {
  weft::buffered_reader requests(client);
  while (const auto line = co_await requests.read_line()) {
    if (line->empty()) continue;
    const std::string reply = co_await answer(pairs, *line) + '\n';
    co_await client.write_all(reply);
  }
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--listen HOST:PORT] [--database FILE]");
  const std::string listen = line.option("--listen", "127.0.0.1:7000");
  const std::string file = line.option("--database", "pairs.sqlite");
  return line.run([&]() -> weft::task<> {
    const auto pairs = co_await weft::blocking([&] { return std::make_unique<store>(file); });
    auto listener = example::listen(listen, "nc");
    co_await listener.serve(
        [&](weft::tcp_stream client) { return converse(*pairs, std::move(client)); });
  });
}
