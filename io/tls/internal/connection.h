// Carries a tls_engine's ciphertext over a stream.
//
// Readers take turns, and so do writers, and neither ever waits for the other: a reader that has
// something to answer, such as an alert, sends it beside its read. Each operation holds a
// reference, `keep`, so that it may outlive the tls_stream.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include <weft/io/tls/internal/engine.h>
#include <weft/io/tls/internal/transport.h>
#include <weft/io/tls/stream.h>
#include <weft/sched/sync/mutex.h>

namespace weft::detail {

class tls_connection {
 public:
  using reference = std::shared_ptr<tls_connection>;

  // `settings` holds whatever OpenSSL's callbacks use. `name` is the peer's, for errors.
  tls_connection(transport beneath, openssl_ptr<SSL> configured,
                 std::shared_ptr<const void> settings, std::string name);

  task<tls_stream> handshake(reference keep);
  task<std::size_t> read(reference keep, mutable_buffer into);
  task<std::size_t> write(reference keep, const_buffer bytes);
  task<> write_all(reference keep, const_buffer bytes, std::size_t* written);
  task<> shutdown(reference keep);
  task<> close(reference keep);

  [[nodiscard]] const tls_session& session() const noexcept { return session_; }
  [[nodiscard]] address peer() const { return beneath_.peer_address(); }
  [[nodiscard]] transport& beneath() noexcept { return beneath_; }

 private:
  enum class writing : std::uint8_t { open, cut_short, shut };

  task<> receive(const char* doing);
  task<> send_answer();
  task<> say_goodbye_if_whole();
  // These are for the writer whose turn it is.
  void check_writable() const;
  task<> send_own_records();
  task<std::size_t> send_records(const_buffer bytes, std::size_t most);
  task<> send_goodbye();
  void set_trailer(std::size_t size) noexcept;

  [[noreturn]] void fail(const char* doing, std::error_code code,
                         const std::string& reason = "") const;

  transport beneath_;
  std::shared_ptr<const void> settings_;
  tls_engine engine_;
  std::string name_;
  tls_session session_;
  std::atomic<bool> closed_ = false;
  mutex readers_;
  mutex writers_;
  writing writing_ = writing::open;
  std::string sending_;
  std::size_t trailer_ = 0;   // what was sent since the user's last record
  bool owes_answer_ = false;  // the reader's
};

}  // namespace weft::detail
