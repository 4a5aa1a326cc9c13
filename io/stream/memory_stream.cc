// Each direction is a ring of bytes with a queue of readers and a queue of writers. After every
// change, settle() serves the front of each queue until neither can move. Those that ended are
// woken after the lock is let go.
#include <weft/io/stream/memory_stream.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <vector>

#include <weft/sched/wait_queue.h>

namespace weft {
namespace detail {

constexpr const char* empty_memory_stream = "weft: the memory_stream is empty, or was moved from";

class memory_pipe {
  using kind = memory_transfer::kind;
  using queue = intrusive_list<memory_transfer>;

 public:
  explicit memory_pipe(std::size_t capacity) : ring_(capacity) {}

  // True if it is over.
  bool add(memory_transfer& added) noexcept {
    lock_.lock();
    added.queued_ = true;
    queue_of(added).push_back(added);
    return settle(&added);
  }

  bool is_readable(memory_transfer& asker) noexcept {
    const spin_guard hold(lock_);
    return serve_reader(asker);
  }

  bool withdraw(memory_transfer& leaving) noexcept {
    lock_.lock();
    const bool was_queued = std::exchange(leaving.queued_, false);
    if (was_queued) {
      queue_of(leaving).remove(leaving);
      if (leaving.done_ != 0) broken_ = true;
    }
    settle(nullptr);
    return was_queued;
  }

  void end(bool memory_pipe::* how) noexcept {
    lock_.lock();
    this->*how = true;
    settle(nullptr);
  }

  bool shut = false;
  bool writer_closed = false;
  bool reader_closed = false;

 private:
  queue& queue_of(const memory_transfer& any) noexcept {
    return any.what_ == kind::read || any.what_ == kind::readable ? readers_ : writers_;
  }

  // These two give true when the transfer is over.
  bool serve_reader(memory_transfer& reader) noexcept {
    if (reader_closed) {
      reader.error_ = EBADF;
      return true;
    }
    while (size_ != 0 && reader.done_ < reader.bytes_.size()) {
      const std::size_t count =
          std::min({size_, ring_.size() - first_, reader.bytes_.size() - reader.done_});
      std::copy_n(&ring_[first_], count, const_cast<char*>(&reader.bytes_[reader.done_]));
      reader.done_ += count;
      first_ = (first_ + count) % ring_.size();
      size_ -= count;
    }
    return reader.done_ != 0 || size_ != 0 || shut || writer_closed;
  }

  bool serve_writer(memory_transfer& writer) noexcept {
    if (writer_closed || shut || reader_closed || broken_) {
      writer.error_ = writer_closed ? EBADF : EPIPE;
      return true;
    }
    while (size_ != ring_.size() && writer.done_ < writer.bytes_.size()) {
      const std::size_t last = (first_ + size_) % ring_.size();
      const std::size_t count = std::min(
          {ring_.size() - size_, ring_.size() - last, writer.bytes_.size() - writer.done_});
      std::copy_n(&writer.bytes_[writer.done_], count, &ring_[last]);
      writer.done_ += count;
      size_ += count;
    }
    return writer.done_ == writer.bytes_.size() ||
           (writer.what_ == kind::write && writer.done_ != 0);
  }

  // Unlocks. Gives whether `caller`, who is not woken, has ended.
  bool settle(const memory_transfer* caller) noexcept {
    wake_list woken;
    bool caller_ended = false;
    const auto retire_front = [&](queue& from) {
      memory_transfer& front = *from.front();
      from.remove(front);
      front.queued_ = false;
      // Only readable() can lose, and it took nothing.
      if (!front.claim()) return;
      if (&front == caller)
        caller_ended = true;
      else
        woken.add(front);
    };
    for (bool made_room = true; made_room;) {
      while (!writers_.empty() && serve_writer(*writers_.front())) retire_front(writers_);
      const std::size_t before = size_;
      while (!readers_.empty() && serve_reader(*readers_.front())) retire_front(readers_);
      made_room = size_ != before;
    }
    lock_.unlock();
    return caller_ended;
  }

  spinlock lock_;
  std::vector<char> ring_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
  bool broken_ = false;  // a write_all was cut short
  queue readers_;
  queue writers_;
};

memory_transfer::memory_transfer(std::shared_ptr<memory_pipe> through, kind what,
                                 const_buffer bytes)
    : through_(std::move(through)), bytes_(bytes), what_(what) {
  if (through_ == nullptr) throw_misuse(empty_memory_stream);
}

bool memory_transfer::poll() { return through_->is_readable(*this); }

bool memory_transfer::enlist() {
  if (what_ == kind::read && bytes_.empty()) refuse_empty_buffer();
  done_ = 0;
  error_ = 0;
  return through_->add(*this);
}

bool memory_transfer::withdraw() noexcept { return through_->withdraw(*this); }

result<std::size_t> memory_transfer::conclude() {
  if (was_cancelled()) return failure::cancellation();
  if (error_ == 0) return result<std::size_t>(std::in_place, done_);
  const bool reading = what_ == kind::read || what_ == kind::readable;
  return failure::system({error_, std::system_category()},
                         reading ? "read from a memory_stream" : "write to a memory_stream");
}

}  // namespace detail

using detail::memory_pipe;

std::pair<memory_stream, memory_stream> memory_stream::pair(std::size_t capacity) {
  if (capacity == 0) throw std::invalid_argument("weft::memory_stream: capacity must not be zero");
  std::pair<memory_stream, memory_stream> ends;
  ends.first.in_ = ends.second.out_ = std::make_shared<memory_pipe>(capacity);
  ends.first.out_ = ends.second.in_ = std::make_shared<memory_pipe>(capacity);
  return ends;
}

memory_stream& memory_stream::operator=(memory_stream&& other) noexcept {
  memory_stream replaced(std::move(other));
  std::swap(in_, replaced.in_);
  std::swap(out_, replaced.out_);
  return *this;
}

void memory_stream::shutdown() {
  if (out_ == nullptr) detail::throw_misuse(detail::empty_memory_stream);
  out_->end(&memory_pipe::shut);
}

void memory_stream::close() noexcept {
  // A reader that this wakes may destroy the stream.
  const std::shared_ptr<memory_pipe> in = in_;
  const std::shared_ptr<memory_pipe> out = out_;
  if (out != nullptr) out->end(&memory_pipe::writer_closed);
  if (in != nullptr) in->end(&memory_pipe::reader_closed);
}

}  // namespace weft
