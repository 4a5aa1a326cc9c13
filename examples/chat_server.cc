// Sends each line that a client writes to all the others. Nobody waits for a slow client: what it
// has not read piles up in its own backlog, and past a limit it is dropped.
//
//   tools/run chat_server [--listen HOST:PORT]
#include <weft/weft.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <string>

#include "examples/command_line.h"

namespace {

constexpr std::size_t longest_line = 4096;
constexpr std::size_t largest_backlog = 1024 * 1024;

// A client's place in the room, for as long as it lives.
class member {
 public:
  explicit member(std::string name) : name_(std::move(name)) {
    backlog_ = "* you are " + name_ + "\n";
    has_backlog_.set();
    announce("* " + name_ + " joined\n");
    const std::lock_guard hold(room_lock);
    room.insert(this);
  }
  member(const member&) = delete;
  member& operator=(const member&) = delete;
  ~member() {
    announce("* " + name_ + (too_slow.is_set() ? " was too slow\n" : " left\n"));
    const std::lock_guard hold(room_lock);
    room.erase(this);
  }

  weft::task<> listen_to(weft::tcp_stream& peer) {
    const weft::line_options limits{.limit = longest_line, .on_too_long = [this](auto /*line*/) {
                                      const std::lock_guard hold(room_lock);
                                      deliver("* that line was too long\n");
                                    }};
    auto said = weft::lines(peer, limits);
    while (auto line = co_await said.next()) {
      // No client gets to steer another's terminal.
      std::ranges::replace_if(*line, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
      // In UTF-8, the second block of control characters is C2 80 to C2 9F.
      for (std::size_t at = 0; at + 1 < line->size(); ++at)
        if ((*line)[at] == '\xC2' && static_cast<unsigned char>((*line)[at + 1]) < 0xA0)
          line->replace(at, 2, " ");
      if (!line->empty()) announce(name_ + ": " + *line + "\n");
    }
  }

  weft::task<> speak_to(weft::tcp_stream& peer) {
    for (;;) {
      co_await has_backlog_.wait();
      const std::string text = take_backlog();
      co_await peer.write_all(text);
    }
  }

  weft::event too_slow;

 private:
  void announce(const std::string& text) {
    const std::lock_guard hold(room_lock);
    for (member* other : room)
      if (other != this) other->deliver(text);
  }

  // Under the room's lock.
  void deliver(const std::string& text) {
    if (backlog_.size() + text.size() > largest_backlog) too_slow.set();
    if (too_slow.is_set()) return;
    backlog_ += text;
    has_backlog_.set();
  }

  std::string take_backlog() {
    const std::lock_guard hold(room_lock);
    has_backlog_.reset();
    return std::exchange(backlog_, {});
  }

  // Never held across a wait, so a plain mutex will do.
  static inline std::mutex room_lock;
  static inline std::set<member*> room;

  std::string name_;
  std::string backlog_;
  weft::event has_backlog_;
};

weft::task<> chat(weft::tcp_stream peer) {
  member client(peer.peer_address().to_string());
  // A client whose connection breaks has left like any other.
  co_await weft::when_any(weft::attempt(client.listen_to(peer)),
                          weft::attempt(client.speak_to(peer)), client.too_slow.wait());
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--listen HOST:PORT]");
  const std::string listen = line.option("--listen", "127.0.0.1:7001");
  return line.run([&]() -> weft::task<> {
    weft::signal_set stop{SIGINT, SIGTERM};
    auto listener = example::listen(listen, "nc");
    co_await weft::when_any(listener.serve(chat), stop.next());
  });
}
