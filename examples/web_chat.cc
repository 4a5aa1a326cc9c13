// A chat page with rooms over WebSocket, and files that are streamed to disk as they are uploaded.
//
//   tools/run web_chat
//   tools/run web_chat --cert cert.pem --key key.pem    # browsers use HTTP/2 only over TLS
//
// The files last until SIGINT or SIGTERM ends it.
#include <weft/io/http.h>
#include <weft/weft.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "examples/web_chat/page.h"
#include "examples/web_server.h"

namespace {

namespace http = weft::http;

constexpr std::size_t most_message_bytes = 4096;
constexpr std::uint64_t most_file_bytes = 100'000'000;

// What a member is to be sent, each as "KIND\nNAME\nTEXT".
using inbox = weft::channel<std::string>;

class rooms {
  using members = std::list<inbox>;

 public:
  class membership {
   public:
    membership(rooms& in, const std::string& room, const inbox& own) : in_(in) {
      const std::lock_guard hold(in_.mutex_);
      room_ = in_.by_name_.try_emplace(room).first;
      place_ = room_->second.insert(room_->second.end(), own);
    }
    membership(const membership&) = delete;
    membership& operator=(const membership&) = delete;
    ~membership() {
      const std::lock_guard hold(in_.mutex_);
      room_->second.erase(place_);
      if (room_->second.empty()) in_.by_name_.erase(room_);
    }

   private:
    rooms& in_;
    std::map<std::string, members>::iterator room_;
    members::iterator place_;
  };

  // A member who has fallen too far behind is dropped, and holds up nobody.
  void tell(const std::string& room, const std::string& line) {
    const std::lock_guard hold(mutex_);
    const auto found = by_name_.find(room);
    if (found == by_name_.end()) return;
    for (inbox& each : found->second)
      if (!each.closed() && !each.try_send(std::string(line))) each.close();
  }

 private:
  std::mutex mutex_;
  std::map<std::string, members> by_name_;
};

// Names are percent-encoded, so that none can hold a line break.
std::string name_in(const http::request& asked) {
  return http::percent_encode(asked.query("name").value_or("anonymous").substr(0, 100));
}

weft::task<> take_part(rooms& all, std::string room, std::string name, http::websocket peer) {
  inbox own(256);
  const rooms::membership present(all, room, own);
  all.tell(room, "joined\n" + name + '\n');
  const auto listen = [&]() -> weft::task<> {
    while (const auto said = co_await peer.receive())
      if (said->is_text) all.tell(room, "said\n" + name + '\n' + said->data);
  };
  const auto speak = [&]() -> weft::task<> {
    while (const auto line = co_await own.recv()) co_await peer.send(*line);
    co_await peer.close(1008, "too slow");
  };
  co_await weft::finally(weft::when_any(listen(), speak()),
                         [&] { all.tell(room, "left\n" + name + '\n'); });
}

class uploads {
 public:
  uploads() {
    if (mkdtemp(folder_.data()) == nullptr)
      throw std::system_error(errno, std::system_category(), "make " + folder_);
  }
  uploads(const uploads&) = delete;
  uploads& operator=(const uploads&) = delete;
  ~uploads() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] const std::string& folder() const { return folder_; }

  // Gives its name there. That is a number, so it is served as bytes, and never as a page.
  weft::task<std::string> save(http::body& content) {
    const std::string name = std::to_string(++count_);
    weft::file copy = co_await weft::file::open(folder_ + '/' + name, weft::file_mode::write);
    std::uint64_t size = 0;
    auto pieces = content.chunks();
    while (const auto piece = co_await pieces.next()) {
      if ((size += piece->size()) > most_file_bytes) throw http::error(413, "at most 100 MB");
      co_await copy.write_all(*piece);
    }
    co_return name;
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "web_chat-XXXXXX";
  std::atomic<std::uint64_t> count_ = 0;
};

weft::task<http::response> share_files(rooms& all, uploads& files, http::request& asked) {
  auto parts = asked.parts();
  while (auto part = co_await parts.next()) {
    if (part->filename.value_or("").empty()) continue;
    const std::string saved = co_await files.save(part->body);
    all.tell(std::string(asked.param("room")), "shared\n" + name_in(asked) + '\n' + saved + ' ' +
                                                   http::percent_encode(*part->filename));
  }
  co_return http::response{204};
}

weft::task<> serve(example::web_options options) {
  rooms all;
  uploads files;
  http::router routes;
  routes.use(http::compress());
  routes.get("/", [](http::request&) { return http::html(example::chat_page); });
  routes.get("/rooms/{room}", [&](http::request& asked) {
    const auto talk = [&all, room = std::string(asked.param("room")), name = name_in(asked)](
                          http::websocket peer) { return take_part(all, room, name, peer); };
    return http::websocket::accept(asked, talk, {.max_message_bytes = most_message_bytes});
  });
  routes.post("/rooms/{room}/files",
              [&](http::request& asked) { return share_files(all, files, asked); });
  routes.get("/files/{name...}", http::static_files(files.folder()));
  co_await example::serve_until_stopped(options, routes);
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--listen 127.0.0.1:8080] [--cert FILE --key FILE]");
  const example::web_options options(line);
  return line.run([&] { return serve(options); });
}
