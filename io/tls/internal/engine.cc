#include <weft/io/tls/internal/engine.h>

#include <openssl/pem.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

namespace weft::detail {
namespace {

using step_kind = tls_engine::step::kind;

// A connection starts with a small buffer, and gets the large one once it fills that.
constexpr std::size_t small_input = 4096;
constexpr std::size_t large_input = 4 * tls_engine::record_size + 1024;
// A peer can make a reader's session speak, and there may be no writer to take it.
constexpr std::size_t most_output = std::size_t{1} << 20U;

std::string text_of(BIO* memory) {
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory, &text);
  return size > 0 ? std::string(text, static_cast<std::size_t>(size)) : std::string();
}

tls_errc code_for_verdict(long verdict) noexcept {
  switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID: return tls_errc::expired;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return tls_errc::wrong_name;
    default: return tls_errc::untrusted;
  }
}

}  // namespace

const BIO_METHOD* tls_engine::through_memory() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weft");
    if (made == nullptr) throw std::bad_alloc();
    BIO_meth_set_read_ex(made, give_input);
    BIO_meth_set_write_ex(made, keep_output);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return method;
}

int tls_engine::give_input(BIO* from, char* into, std::size_t room, std::size_t* given) noexcept {
  tls_engine& self = *static_cast<tls_engine*>(BIO_get_data(from));
  BIO_clear_retry_flags(from);
  *given = std::min(room, self.input_end_ - self.input_begin_);
  if (*given == 0) {
    BIO_set_retry_read(from);
    return 0;
  }
  std::memcpy(into, self.input_.data() + self.input_begin_, *given);
  self.input_begin_ += *given;
  return 1;
}

int tls_engine::keep_output(BIO* to, const char* bytes, std::size_t size,
                            std::size_t* kept) noexcept try {
  BIO_clear_retry_flags(to);
  static_cast<tls_engine*>(BIO_get_data(to))->output_.append(bytes, size);
  *kept = size;
  return 1;
} catch (const std::bad_alloc&) {
  return 0;
}

tls_engine::tls_engine(openssl_ptr<SSL> configured) : ssl_(std::move(configured)) {
  const error_queue errors;
  BIO* const both_ways = own_or_throw(BIO_new(through_memory())).release();
  BIO_set_data(both_ways, this);
  BIO_set_init(both_ways, 1);
  SSL_set_bio(ssl_.get(), both_ways, both_ways);
}

template <std::invocable<std::size_t*> Call>
tls_engine::step tls_engine::attempt_call(Call call) {
  const std::lock_guard hold(mutex_);
  if (failure_.outcome == step_kind::failed) return failure_;
  const error_queue errors;
  std::size_t count = 0;
  const int returned = call(&count);
  if (output_.size() > most_output)
    return failure_ = {step_kind::failed, 0, tls_errc::protocol, "too many replies are unsent"};
  if (returned > 0) return {step_kind::done, count};
  switch (SSL_get_error(ssl_.get(), returned)) {
    case SSL_ERROR_WANT_READ: return {step_kind::needs_input};
    case SSL_ERROR_ZERO_RETURN: return {step_kind::ended};
    default: return failure_ = explain(errors);
  }
}

tls_engine::step tls_engine::explain(const error_queue& errors) const {
  step failed{step_kind::failed, 0, tls_errc::protocol, errors.reason()};
  const unsigned long last = ERR_peek_last_error();
  const int reason = ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) : 0;
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    const long verdict = SSL_get_verify_result(ssl_.get());
    failed.problem = code_for_verdict(verdict);
    failed.reason = X509_verify_cert_error_string(verdict);
  } else if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) {
    failed.problem = tls_errc::untrusted;
  } else if (reason >= SSL_AD_REASON_OFFSET && reason <= SSL_AD_REASON_OFFSET + UCHAR_MAX) {
    failed.problem = tls_errc::refused;
  }
  return failed;
}

tls_engine::step tls_engine::handshake() {
  return attempt_call([this](std::size_t* /*count*/) { return SSL_do_handshake(ssl_.get()); });
}

tls_engine::step tls_engine::decrypt(mutable_buffer into) {
  if (std::exchange(has_used_input_, false)) return {step_kind::needs_input};
  step all;
  do {
    step made = attempt_call([&](std::size_t* count) {
      const std::size_t before = output_.size();
      const int returned =
          SSL_read_ex(ssl_.get(), into.data() + all.count, into.size() - all.count, count);
      all.made_output = all.made_output || output_.size() != before;
      has_used_input_ =
          returned > 0 && input_begin_ == input_end_ && SSL_has_pending(ssl_.get()) == 0;
      return returned;
    });
    made.made_output = all.made_output;
    // The next call meets an end or a failure again.
    if (made.outcome != step_kind::done) {
      has_used_input_ = false;
      return all.count == 0 ? made : all;
    }
    all.count += made.count;
  } while (all.count != into.size() && !has_used_input_);
  return all;
}

tls_engine::step tls_engine::encrypt(const_buffer bytes) {
  return attempt_call([&](std::size_t* count) {
    constexpr std::size_t of_framing = 32;
    output_.reserve(output_.size() + bytes.size() + (bytes.size() / record_size + 1) * of_framing);
    return SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), count);
  });
}

tls_engine::step tls_engine::say_goodbye() {
  // It gives 0 while the peer has yet to say the same, which is no failure.
  return attempt_call(
      [this](std::size_t* /*count*/) { return SSL_shutdown(ssl_.get()) < 0 ? -1 : 1; });
}

mutable_buffer tls_engine::input_space() {
  const std::lock_guard hold(mutex_);
  if (input_end_ == input_.size()) input_.resize(input_.empty() ? small_input : large_input);
  input_begin_ = input_end_ = 0;
  return input_;
}

void tls_engine::received(std::size_t count) {
  const std::lock_guard hold(mutex_);
  input_end_ = count;
}

void tls_engine::take_output(std::string& spare) {
  spare.clear();
  const std::lock_guard hold(mutex_);
  output_.swap(spare);
}

void tls_engine::shrink_output(std::string& spare) {
  std::string().swap(spare);
  const std::lock_guard hold(mutex_);
  output_.shrink_to_fit();
}

void tls_engine::put_back(std::string_view unsent) {
  const std::lock_guard hold(mutex_);
  output_.insert(0, unsent);
}

tls_session tls_engine::describe() const {
  const error_queue errors;
  const SSL* const ssl = ssl_.get();
  tls_session agreed;
  agreed.version = SSL_version(ssl) == TLS1_2_VERSION ? tls_version::v1_2 : tls_version::v1_3;
  agreed.cipher = SSL_get_cipher_name(ssl);
  agreed.resumed = SSL_session_reused(ssl) == 1;
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl, &protocol, &size);
  agreed.alpn.assign(protocol, protocol + size);
  if (const char* const name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name))
    agreed.server_name = name;

  X509* const peer = SSL_get0_peer_certificate(ssl);
  if (peer != nullptr && SSL_get_verify_result(ssl) == X509_V_OK) {
    const openssl_ptr<BIO> memory = own_or_throw(BIO_new(BIO_s_mem()));
    X509_NAME_print_ex(memory.get(), X509_get_subject_name(peer), 0, XN_FLAG_RFC2253);
    agreed.peer_subject = text_of(memory.get());
    (void)BIO_reset(memory.get());
    PEM_write_bio_X509(memory.get(), peer);
    agreed.peer_certificate = text_of(memory.get());
  }
  return agreed;
}

}  // namespace weft::detail
