// One TLS session with no I/O: ciphertext goes in and out through memory, and no call waits.
//
// A reader and a writer may call it at once; a lock keeps them apart. The reader alone uses
// input_space() and received(), and only after a call has said that it needs input. Whatever
// OpenSSL has to say, also while reading, gathers until the writer takes it.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include <weft/io/stream/buffer.h>
#include <weft/io/tls/errors.h>
#include <weft/io/tls/internal/openssl.h>
#include <weft/io/tls/session.h>

namespace weft::detail {

class tls_engine {
 public:
  struct step {
    enum class kind : std::uint8_t { done, needs_input, ended, failed };
    kind outcome = kind::done;
    std::size_t count = 0;
    tls_errc problem{};
    std::string reason;
    bool made_output = false;  // only decrypt() tells
  };

  static constexpr std::size_t record_size = 16384;

  explicit tls_engine(openssl_ptr<SSL> configured);
  tls_engine(const tls_engine&) = delete;
  tls_engine& operator=(const tls_engine&) = delete;

  step handshake();
  // As many records as have come and fit.
  step decrypt(mutable_buffer into);
  // Makes a record of each record_size bytes. They are not none.
  step encrypt(const_buffer bytes);
  step say_goodbye();

  mutable_buffer input_space();
  void received(std::size_t count);
  // Trades what has gathered for `spare`, whose memory it will use next.
  void take_output(std::string& spare);
  // Frees both, as far as they are empty, so that an idle connection holds no large buffer.
  void shrink_output(std::string& spare);
  // The end of what was taken last, which could not be sent.
  void put_back(std::string_view unsent);

  // After the handshake.
  [[nodiscard]] tls_session describe() const;
  [[nodiscard]] bool is_server() const noexcept { return SSL_is_server(ssl_.get()) == 1; }

 private:
  static const BIO_METHOD* through_memory();
  static int give_input(BIO* from, char* into, std::size_t room, std::size_t* given) noexcept;
  static int keep_output(BIO* to, const char* bytes, std::size_t size, std::size_t* kept) noexcept;

  template <std::invocable<std::size_t*> Call>
  step attempt_call(Call call);
  [[nodiscard]] step explain(const error_queue& errors) const;

  std::mutex mutex_;
  std::string input_;
  std::size_t input_begin_ = 0;
  std::size_t input_end_ = 0;
  bool has_used_input_ = false;  // the reader's: so decrypt() need not ask OpenSSL
  std::string output_;
  step failure_;  // OpenSSL must not be called after one
  openssl_ptr<SSL> ssl_;
};

}  // namespace weft::detail
