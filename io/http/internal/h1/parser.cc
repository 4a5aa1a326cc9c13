#include <weft/io/http/internal/h1/parser.h>

#include <functional>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include <weft/core/memory/internal/block_cache.h>
#include <weft/io/http/internal/h1/mending.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>

namespace weft::http::detail {
namespace {

namespace beast = boost::beast;
using beast_error = beast::http::error;
using beast_field = beast::http::field;

std::string_view view_of(beast::string_view text) noexcept { return {text.data(), text.size()}; }

bool has_bare_line_feed(std::string_view text) noexcept {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at)
    if (at == 0 || text[at - 1] != '\r') return true;
  return false;
}

const char* explain_refusal(const beast::error_code& error) noexcept {
  if (error == beast_error::bad_method) return "bad method";
  if (error == beast_error::bad_target) return "bad target";
  if (error == beast_error::bad_version) return "the first line is not of HTTP/1.0 or HTTP/1.1";
  if (error == beast_error::bad_field) return "bad header name";
  if (error == beast_error::bad_value) return "bad header value";
  if (error == beast_error::bad_line_ending) return "a line does not end in CRLF";
  return "bad or conflicting Content-Length, Transfer-Encoding or chunk framing";
}

// Beast reads a line that it could not finish from its start again. If it were shown each piece
// that comes, a long line in small pieces would take quadratic time.
class stalled_input {
 public:
  // `input` is what Beast was shown.
  void note(std::string_view input, bool used_none) noexcept {
    if (!used_none) lines_ = 0;
    seen_ = used_none ? input.size() : 0;
  }

  // Whether Beast may get further with `input`, which is the same with more after it.
  bool may_go_on(std::string_view input) noexcept {
    if (seen_ == 0) return true;
    for (std::size_t at = std::exchange(seen_, input.size());
         (at = input.find('\n', at)) != std::string_view::npos; ++at) {
      // A chunk's size is on the second line at the latest. Fields can wait for the blank one.
      const std::string_view so_far = input.substr(0, at + 1);
      if (++lines_ <= 2 || so_far.ends_with("\n\r\n") || !so_far.ends_with("\r\n")) return true;
    }
    return false;
  }

 private:
  std::size_t seen_ = 0;
  std::size_t lines_ = 0;
};

}  // namespace

// What the two kinds of message share.
template <bool IsRequest>
class parser::engine : public beast::http::basic_parser<IsRequest> {
 protected:
  using error_code = beast::error_code;
  using text = beast::string_view;

  explicit engine(parser& owner) : owner_(owner), head_(owner.head) {
    this->header_limit(UINT32_MAX);
    this->body_limit(UINT64_MAX);
  }

  void refuse(errc problem, const char* why) noexcept {
    if (step_.problem != errc{}) return;
    step_.problem = problem;
    step_.why = why;
  }

  step conclude_step() noexcept {
    if (step_.problem != errc{}) return step_;
    // Once it is true it is only read, and by another G too.
    if (!owner_.head_done_) owner_.head_done_ = this->is_header_done();
    owner_.done_ = this->is_done();
    return step_;
  }

  void note_framing() {
    head_.keep_alive = this->keep_alive();
    if (const auto length = this->content_length()) head_.length = *length;
  }

  parser& owner_;
  message_head& head_;
  step step_;
  std::uint64_t left_in_chunk_ = 0;
  bool had_chunk_ = false;

 private:
  std::size_t on_body_impl(text content, error_code& /*error*/) override {
    step_.content = view_of(content);
    return content.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, text content, error_code& error) override {
    left_in_chunk_ -= content.size();
    return on_body_impl(content, error);
  }
  void on_chunk_header_impl(std::uint64_t size, text /*extensions*/,
                            error_code& /*error*/) override {
    left_in_chunk_ = size;
    had_chunk_ = true;
  }

  // Later versions of Beast bring trailers here. It overrides nothing in the earlier ones.
#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Winconsistent-missing-override"
#endif
  void on_trailer_field_impl(beast_field /*known*/, text name, text value, error_code& /*error*/) {
    header_access::add_unchecked(owner_.trailers, view_of(name), view_of(value));
  }
#pragma GCC diagnostic pop

  void on_request_impl(beast::http::verb /*known*/, text method, text target, int version,
                       error_code& /*error*/) override {
    head_.method = view_of(method);
    head_.target = view_of(target);
    head_.http11 = version == 11;
  }
  void on_response_impl(int /*status*/, text /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
};

class parser::request_engine final : public engine<true> {
 public:
  explicit request_engine(parser& owner) : engine(owner) {}

  step feed(std::string_view input) {
    const bool in_head = !owner_.head_done_;
    const std::size_t room =
        owner_.max_header_bytes_ - std::min(framing_, owner_.max_header_bytes_);
    input_ = in_head ? input.substr(0, room) : input;
    step_ = {};
    if (!stalled_.may_go_on(input_)) {
      if (input_.size() >= room) refuse(errc::header_too_large, "the limit was reached");
      return step_;
    }

    error_code error;
    if (!in_head && may_be_part_of_empty_body()) {
      error = beast_error::need_more;
    } else {
      step_.used = put(boost::asio::const_buffer(input_.data(), input_.size()), error);
      stalled_.note(input_, error == beast_error::need_more && step_.used == 0);
    }
    if (in_head && step_.used != 0) owner_.first_line_done_ = true;
    // Later versions of Beast take trailers a line at a time, so the limit is on their sum.
    const bool ends_framing = in_head ? is_header_done() : !step_.content.empty();
    framing_ = ends_framing ? 0 : framing_ + step_.used;

    if (error == beast_error::need_more) {
      // Beast would wait for a CRLF that may never come.
      if (has_bare_line_feed(input_))
        refuse(errc::malformed, "a line does not end in CRLF");
      else if (input_.size() >= room)
        refuse(errc::header_too_large, "the limit was reached");
    } else if (error) {
      refuse(errc::malformed, explain_refusal(error));
    } else if (!in_head && step_.content.empty()) {
      // Beast lets anything stand between the quotes of a chunk extension.
      if (has_bare_line_feed(input_.substr(0, step_.used)))
        refuse(errc::malformed, "a line does not end in CRLF");
      if (step_.used > room) refuse(errc::header_too_large, "chunk framing");
    }
    return conclude_step();
  }

 private:
  // Beast fails an assertion if it is shown an incomplete "0\r\n\r\n" twice.
  [[nodiscard]] bool may_be_part_of_empty_body() const noexcept {
    return !had_chunk_ && chunked() && input_.size() < 5 && input_.starts_with('0');
  }

  void on_field_impl(beast_field known, text raw_name, text raw_value,
                     error_code& /*error*/) override {
    const std::string_view name = view_of(raw_name);
    const std::string_view value = view_of(raw_value);
    // A trailer must not pass for a header.
    if (owner_.head_done_) return header_access::add_unchecked(owner_.trailers, name, value);
    if (was_folded(name, value)) refuse(errc::malformed, "a header is folded");
    if (known == beast_field::host) {
      ++hosts_;
      if (!is_authority(value)) refuse(errc::malformed, "bad Host");
    } else if (known == beast_field::content_length) {
      has_length_ = true;
    } else if (known == beast_field::transfer_encoding) {
      ++codings_;
      only_chunked_ = equal_ignoring_case(value, "chunked");
    } else if (known == beast_field::expect) {
      (equal_ignoring_case(value, "100-continue") ? head_.expects_continue : head_.expects_other) =
          true;
    }
    constexpr std::size_t usual_most = 1000;
    if (head_.fields.empty())
      header_access::reserve(head_.fields, std::min(input_.size(), usual_most));
    header_access::add_unchecked(head_.fields, name, value);
  }

  // Beast joins the lines of a folded value in a buffer of its own, unless the first is empty.
  [[nodiscard]] bool was_folded(std::string_view name, std::string_view value) const noexcept {
    const std::less<> before;
    if (before(value.data(), name.data()) || before(input_.data() + input_.size(), value.data()))
      return true;
    const auto span = static_cast<std::size_t>(value.data() - name.data());
    const auto start = static_cast<std::size_t>(name.data() - input_.data());
    return input_.substr(start, span).find('\n') != std::string_view::npos;
  }

  void on_header_impl(error_code& /*error*/) override {
    if (hosts_ > 1 || (hosts_ == 0 && head_.http11))
      refuse(errc::malformed, "there must be one Host");
    if (codings_ > 0 && (has_length_ || !head_.http11 || !chunked()))
      refuse(errc::malformed, "Transfer-Encoding leaves the length in doubt");
    if (codings_ > 1 || (codings_ == 1 && !only_chunked_))
      refuse(errc::unsupported_coding, "Transfer-Encoding is not chunked alone");
    note_framing();
  }

  std::string_view input_;
  stalled_input stalled_;
  std::size_t framing_ = 0;  // bytes used of the head, or since the last of the body
  int hosts_ = 0;
  int codings_ = 0;
  bool has_length_ = false;
  bool only_chunked_ = false;
};

// Beast sees the content as it came, and the framing as it should have.
class parser::response_engine final : public engine<false> {
 public:
  response_engine(parser& owner, bool is_to_head) : engine(owner), mender_(owner) {
    skip(is_to_head);
  }

  step feed(std::string_view input) {
    step_ = {};
    const bool in_head = !owner_.head_done_;
    if (!in_head && (!chunked() || left_in_chunk_ != 0)) {
      step_.used = put_whole(input);
      return conclude_step();
    }
    input = input.substr(0, owner_.max_header_bytes_);
    step_ = in_head ? mender_.mend_head(input) : mender_.mend_chunk_line(input, had_chunk_);
    for (std::string_view rest = std::exchange(step_.content, {});
         !rest.empty() && step_.problem == errc{};) {
      const std::size_t used = put_whole(rest);
      if (used == 0) refuse(errc::malformed, "bad framing");
      rest.remove_prefix(used);
    }
    if (step_.used == 0 && input.size() == owner_.max_header_bytes_)
      refuse(errc::header_too_large, "the limit was reached");
    return conclude_step();
  }

 private:
  std::size_t put_whole(std::string_view bytes) {
    error_code error;
    const std::size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    if (error && error != beast_error::need_more) refuse(errc::malformed, explain_refusal(error));
    return used;
  }

  void on_field_impl(beast_field /*known*/, text /*name*/, text /*value*/,
                     error_code& /*error*/) override {}
  void on_header_impl(error_code& /*error*/) override { note_framing(); }

  response_mender mender_;
};

// Beast's parser reads one message, so each gets a new one, in the same place.
struct parser::engines : weft::detail::cached {
  std::optional<request_engine> request;
  std::optional<response_engine> response;
};

parser::parser(std::size_t max_header_bytes)
    : engines_(new engines), max_header_bytes_(max_header_bytes) {}

parser::~parser() = default;

void parser::begin(message_kind kind) {
  first_line_done_ = head_done_ = done_ = false;
  head.expects_continue = head.expects_other = false;
  head.length.reset();
  header_access::clear(head.fields);
  header_access::clear(trailers);
  if (kind == message_kind::request) {
    engines_->request.emplace(*this);
  } else {
    engines_->request.reset();
    engines_->response.emplace(*this, kind == message_kind::response_to_head);
  }
}

parser::step parser::feed(std::string_view input) {
  return engines_->request ? engines_->request->feed(input) : engines_->response->feed(input);
}

bool parser::end_of_input() {
  if (head_done_ && !engines_->request && engines_->response->need_eof() && !head.length &&
      !engines_->response->chunked())
    done_ = true;
  return done_;
}

}  // namespace weft::http::detail
