// file: an open file, and a stream (<weft/io/stream/stream.h>). Its calls go through blocking(),
// but for small reads of what is cached. Whatever can be polled is a file too, and is waited for
// like a pipe: a FIFO, a socket, a terminal, a device, an eventfd. A terminal's hang-up is the end
// of its stream.
//
//   auto log = co_await weft::file::open("access.log");
//   co_await weft::copy(log, weft::standard_output());
//
// A file is move-only and closed on exec. Destroying it closes it; only sync() makes sure that what
// was written is on the disk. A file that grows can be read on after it gave 0.
//
// Errors: std::system_error, naming the operation and the path. A closed file gives EBADF, a
// moved-from one std::logic_error, and a path that holds a NUL std::invalid_argument.
// Cancellation: a call that the kernel has begun on a disk is waited for, and its result returned.
// Threads: any G or thread, also several at once. Calls with an offset run side by side; those
// without are served in turn.
// Lifetimes: operations that have been made outlive it, and then fail as closed. A buffer must
// outlive the await.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <weft/core/task/task.h>
#include <weft/io/driver/readiness.h>
#include <weft/io/fs/internal/file_io.h>
#include <weft/io/stream/buffer.h>

namespace weft {

enum class file_mode : std::uint8_t {
  read,
  write,       // creates it, or empties it
  append,      // creates it if need be; every write goes to the end, whatever its offset
  update,      // reads and writes; creates it if need be, and keeps what it holds
  create_new,  // reads and writes; EEXIST if it exists
};

enum class file_kind : std::uint8_t { regular, directory, other };

struct file_status {
  file_kind kind;
  std::uint64_t size;
  std::chrono::system_clock::time_point modified;
  unsigned permissions;
  // Together they tell one file from another.
  std::uint64_t device;
  std::uint64_t inode;
};

class file;

namespace detail {

// Takes over the descriptor of a regular file, whose size the caller has just found.
file adopt_disk_file(int descriptor, std::string name, std::uint64_t size);

}  // namespace detail

class file {
  template <returnable T>
  using transfer = detail::file_io_operation<T>;
  using call = detail::file_call::kind;

 public:
  // Like one that was moved from.
  file() = default;
  file(file&&) noexcept = default;
  file& operator=(file&& other) noexcept;
  ~file() { close(); }

  // The umask applies to `permissions`. A directory is EISDIR. It does not wait for a FIFO's other
  // end: the first read does, and opening one to write that has no reader is ENXIO.
  static task<file> open(std::string path, file_mode mode = file_mode::read,
                         unsigned permissions = 0666);

  // What a descriptor of someone else's refers to. That one stays open, and its flags unchanged.
  // `name` is what errors say.
  static file duplicate(int descriptor, std::string name = "a descriptor");

  // Follows symbolic links.
  static task<file_status> stat(std::string path);
  // Replaces `to`, atomically, if it exists.
  static task<> rename(std::string from, std::string to);
  // A file, or an empty directory.
  static task<> remove(std::string path);

  // These five give a count or nothing, and convert to tasks.
  // At the file's position, which they advance.
  transfer<std::size_t> read(mutable_buffer into) { return {checked(), {call::read, into}}; }
  transfer<std::size_t> write(const_buffer bytes) { return {checked(), {call::write, bytes}}; }
  transfer<void> write_all(const_buffer bytes) { return {checked(), {call::write, bytes, true}}; }

  // Fills the buffer, unless the file ends first. Gives how many bytes it read.
  transfer<std::size_t> read_at(std::uint64_t offset, mutable_buffer into) {
    return {checked(), {call::read, into, true, offset}};
  }
  // Writes all. Cancellation: on a device, a part may have been written.
  transfer<void> write_at(std::uint64_t offset, const_buffer bytes) {
    return {checked(), {call::write, bytes, true, offset}};
  }

  task<file_status> stat();
  // As fsync and fdatasync.
  task<> sync();
  task<> sync_data();

  // Ends when a read would not wait for a writer. select() takes it.
  ready_operation readable();

  // Later writes fail. Anything but a file on a disk is closed.
  void shutdown();
  void close() noexcept;

  // The descriptor, for calls that weft lacks. Do not close it.
  [[nodiscard]] int native_handle() const;

 private:
  friend file detail::adopt_disk_file(int descriptor, std::string name, std::uint64_t size);
  friend std::uint64_t size_when_opened(const file& opened);
  friend const std::shared_ptr<detail::open_file>& state_of(const file& opened) {
    return opened.checked();
  }

  explicit file(std::shared_ptr<detail::open_file> opened) noexcept : shared_(std::move(opened)) {}
  [[nodiscard]] const std::shared_ptr<detail::open_file>& checked() const;

  std::shared_ptr<detail::open_file> shared_;
};

// Descriptors 0, 1 and 2, be they a terminal, a pipe, a socket or a file. Each call makes a
// duplicate: closing it leaves the process's own open, and only writes through the same one are
// kept from interleaving. Nothing is shared with the buffers of <cstdio> and <iostream>.
inline file standard_input() { return file::duplicate(0, "standard input"); }
inline file standard_output() { return file::duplicate(1, "standard output"); }
inline file standard_error() { return file::duplicate(2, "standard error"); }

}  // namespace weft
