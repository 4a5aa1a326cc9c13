#include <weft/io/http/internal/gzip.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <new>
#include <optional>
#include <system_error>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/sched/executor/yield.h>

namespace weft::http::detail {
namespace {

// The most that one call takes or makes, so that none holds its P for long.
constexpr std::size_t zlib_step = 64 * 1024;
constexpr int with_gzip_wrapper = 16;

class zlib_stream {
 public:
  zlib_stream(const zlib_stream&) = delete;
  zlib_stream& operator=(const zlib_stream&) = delete;

 protected:
  zlib_stream() = default;
  ~zlib_stream() = default;

  // Uses up some of `input`, and adds at most `room` bytes to `output`. Gives zlib's code.
  int step(int (*call)(z_streamp, int), int flush, std::string_view& input, std::string& output,
           std::size_t room) {
    const std::size_t offered = std::min(input.size(), zlib_step);
    const std::size_t before = output.size();
    output.resize(before + room);
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = static_cast<uInt>(offered);
    state_.next_out = reinterpret_cast<Bytef*>(output.data() + before);
    state_.avail_out = static_cast<uInt>(room);
    const int outcome = call(&state_, offered == input.size() ? flush : Z_NO_FLUSH);
    input.remove_prefix(offered - state_.avail_in);
    output.resize(output.size() - state_.avail_out);
    if (outcome == Z_MEM_ERROR) throw std::bad_alloc();
    return outcome;
  }

  z_stream state_{};
};

class deflater : zlib_stream {
 public:
  // Setting it up takes longer than a few kilobytes do, unless it is made to their measure.
  deflater(int level, std::size_t most_input) {
    constexpr int lookahead = 262;
    const int window = std::clamp<int>(std::bit_width(most_input + lookahead), 9, MAX_WBITS);
    if (deflateInit2(&state_, level, Z_DEFLATED, window + with_gzip_wrapper, window - 7,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  ~deflater() { deflateEnd(&state_); }

  std::string compress(std::string_view plain, int flush) {
    std::string coded;
    std::size_t room = std::min(plain.size() / 2 + 64, zlib_step);
    for (bool more = true; more; room = std::min(2 * room, zlib_step)) {
      step(deflate, flush, plain, coded, room);
      more = !plain.empty() || state_.avail_out == 0;
    }
    return coded;
  }
};

class inflater : zlib_stream {
 public:
  // `start` is the first two bytes at least.
  inflater(coding used, std::string_view start) {
    const auto byte = [start](std::size_t at) { return static_cast<unsigned char>(start[at]); };
    const bool has_wrapper = byte(0) % 16 == Z_DEFLATED && (byte(0) * 256 + byte(1)) % 31 == 0;
    const int otherwise = used == coding::gzip ? MAX_WBITS + with_gzip_wrapper : -MAX_WBITS;
    const int window = has_wrapper ? MAX_WBITS : otherwise;
    if (inflateInit2(&state_, window) != Z_OK) throw std::bad_alloc();
  }
  ~inflater() { inflateEnd(&state_); }

  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }
  // Whether the last call left some of its result behind.
  [[nodiscard]] bool has_more() const noexcept { return !has_ended_ && state_.avail_out == 0; }
  void begin_next_member() noexcept { has_ended_ = inflateReset(&state_) != Z_OK; }

  std::string decompress(std::string_view& coded) {
    std::string plain;
    const std::size_t room = has_more() ? zlib_step : std::min(8 * coded.size() + 256, zlib_step);
    const int outcome = step(inflate, Z_SYNC_FLUSH, coded, plain, room);
    has_ended_ = outcome == Z_STREAM_END;
    if (outcome != Z_OK && outcome != Z_BUF_ERROR && !has_ended_) {
      throw std::system_error(errc::malformed,
                              std::string("decompress a body (") +
                                  (state_.msg != nullptr ? state_.msg : "bad data") + ')');
    }
    return plain;
  }

 private:
  bool has_ended_ = false;
};

}  // namespace

std::string gzip_whole(std::string_view plain, int level) {
  return deflater(level, plain.size()).compress(plain, Z_FINISH);
}

async_generator<std::string> gzip_chunks(async_generator<std::string> plain, int level,
                                         bool is_live) {
  deflater zlib(level, zlib_step);
  while (const std::optional<std::string> chunk = co_await plain.next()) {
    for (std::string_view rest = *chunk; !rest.empty();) {
      const std::string_view some = rest.substr(0, zlib_step);
      rest.remove_prefix(some.size());
      std::string coded = zlib.compress(some, is_live && rest.empty() ? Z_SYNC_FLUSH : Z_NO_FLUSH);
      if (!coded.empty()) co_yield std::move(coded);
      if (some.size() == zlib_step) co_await yield();
    }
  }
  co_yield zlib.compress({}, Z_FINISH);
}

async_generator<std::string> decode_chunks(async_generator<std::string> coded, coding used) {
  constexpr std::string_view gzip_magic = "\x1f\x8b";
  std::optional<inflater> zlib;
  std::string held;  // too little to tell what it begins
  while (const std::optional<std::string> chunk = co_await coded.next()) {
    std::string_view rest = held.empty() ? *chunk : held.append(*chunk);
    while (!rest.empty() || (zlib && zlib->has_more())) {
      if (!zlib || zlib->has_ended()) {
        if (rest.size() < gzip_magic.size()) break;
        // Browsers ignore what else follows the end.
        if (zlib && (used != coding::gzip || !rest.starts_with(gzip_magic))) co_return;
        zlib ? zlib->begin_next_member() : void(zlib.emplace(used, rest));
      }
      std::string plain = zlib->decompress(rest);
      const bool was_long = plain.size() == zlib_step;
      if (!plain.empty()) co_yield std::move(plain);
      if (was_long) co_await yield();
    }
    held = std::string(rest);
  }
  // A server may name a coding for a body that is empty.
  if (zlib ? !zlib->has_ended() || held == gzip_magic.substr(0, 1) : !held.empty())
    throw std::system_error(errc::truncated, "decompress a body");
}

}  // namespace weft::http::detail
