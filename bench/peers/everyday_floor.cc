// The floor under the everyday cases that are mostly the kernel's work: one thread, no framework,
// and the fewest system calls. It holds both ends of a connection, so it never has to wait.
// bench/cases/main.cc gives the usage.
#include <fcntl.h>
#include <spawn.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <string_view>

#include "bare_server.h"
#include "loopback.h"

namespace {

constexpr long message_size = 64, block_size = 64 * 1024;
alignas(4096) std::array<char, 1024 * 1024> buffer;

long put(int fd, long size) { return checked(write(fd, buffer.data(), size), "write"); }
long get(int fd, long size) { return checked(read(fd, buffer.data(), size), "read"); }

long size_of(int fd) {
  struct stat status;
  checked(fstat(fd, &status), "fstat");
  return status.st_size;
}

template <std::invocable Operation>
long repeat(long count, Operation once) {
  long sum = 0;
  for (long i = 0; i < count; ++i) sum += once();
  return sum;
}

long append_records(long count) {
  const int log = checked(open("output", O_WRONLY | O_CREAT | O_APPEND, 0666), "open");
  return repeat(count, [&] { return put(log, 100); });
}

long read_pages(long count) {
  const int data = checked(open("www/1m.bin", O_RDONLY), "open");
  long i = 0;
  return repeat(count, [&] { return pread(data, buffer.data(), 4096, i++ % 256 * 4096); });
}

long read_whole(const char* path) {
  const int data = checked(open(path, O_RDONLY), "open");
  const long size = get(data, buffer.size());
  close(data);
  return size;
}

long create_and_remove() {
  const int made = checked(open("output", O_RDWR | O_CREAT | O_EXCL, 0666), "open");
  put(made, 1024);
  close(made);
  return unlink("output") == 0;
}

long open_and_close(const char* path) {
  const int fd = open(path, O_RDONLY);
  return fd >= 0 && close(fd) == 0;
}

long stat_by_path() {
  struct stat status;
  checked(stat("www/1k.bin", &status), "stat");
  return status.st_size;
}

// What is written to `out` is read from `in`.
struct channel {
  int in, out;
};

channel tcp_channel() {
  const int listener = listen_loopback(0);
  const int out = connect_loopback(port_of(listener));
  return {checked(accept(listener, nullptr, nullptr), "accept"), out};
}

channel udp_channel() {
  const int in = bind_loopback(SOCK_DGRAM, 0), out = bind_loopback(SOCK_DGRAM, 0);
  return {connect_to(in, port_of(out)), connect_to(out, port_of(in))};
}

channel unix_channel() {
  int ends[2];
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
  return {ends[0], ends[1]};
}

channel pipe_channel() {
  int ends[2];
  checked(pipe2(ends, O_CLOEXEC), "pipe");
  return {ends[0], ends[1]};
}

long run_echo() {
  const channel output = pipe_channel();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.out, 1);
  const char* const command[] = {"/bin/echo", "hello", nullptr};
  pid_t child = 0;
  if (posix_spawn(&child, command[0], &actions, nullptr, const_cast<char**>(command), environ))
    return 0;
  posix_spawn_file_actions_destroy(&actions);
  close(output.out);
  waitpid(child, nullptr, 0);
  const long size = get(output.in, message_size);
  close(output.in);
  return size;
}

long round_trips(channel there, channel back, long count) {
  return repeat(count, [&] {
    put(there.out, message_size);
    put(back.out, get(there.in, message_size));
    return get(back.in, message_size);
  });
}

long round_trips(channel both, long count) { return round_trips(both, {both.out, both.in}, count); }

// `relay(size)` takes what was written from one end of the channel towards the other.
template <std::invocable<long> Relay>
long transfer(channel through, long count, Relay relay) {
  fcntl(through.out, F_SETFL, O_NONBLOCK);
  long bytes = 0;
  while (bytes < count * block_size) {
    const long size = put(through.out, block_size - bytes % block_size);
    relay(size);
    for (const long end = bytes + size; bytes < end;) bytes += get(through.in, block_size);
  }
  return bytes;
}

long transfer(channel through, long count) {
  return transfer(through, count, [](long) {});
}

long tcp_copy(long count) {
  const channel first = tcp_channel(), second = tcp_channel(), pages = pipe_channel();
  return transfer({second.in, first.out}, count, [&](long left) {
    while (left > 0) {
      long held = checked(splice(first.in, nullptr, pages.out, nullptr, left, 0), "splice");
      for (left -= held; held > 0;)
        held -= checked(splice(pages.in, nullptr, second.out, nullptr, held, 0), "splice");
    }
  });
}

long tcp_connections(long count) {
  const int listener = listen_loopback(0), port = port_of(listener);
  return repeat(count, [&] {
    const int near = connect_to(socket(AF_INET, SOCK_STREAM, 0), port);
    const int far = checked(accept(listener, nullptr, nullptr), "accept");
    put(far, 6);
    close(far);
    const long size = get(near, message_size);
    close(near);
    return size;
  });
}

// Blocks until the client, on another core, has made room for all of it.
void send_file(int peer, const std::string& path) {
  const int file = checked(open(path.c_str(), O_RDONLY), "open");
  long left = size_of(file);
  const std::string header =
      "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(left) + "\r\n\r\n";
  send(peer, header.data(), header.size(), MSG_MORE);
  for (long sent = 0; left > 0 && (sent = sendfile(peer, file, nullptr, left)) > 0;) left -= sent;
  close(file);
}

// It parses nothing, and takes each receive for one whole request.
reply respond(int peer, std::string_view request) {
  if (request.starts_with("GET /www/")) {
    send_file(peer, std::string(request.substr(5, request.find(' ', 5) - 5)));
    return {};
  }
  if (request.find("Connection: close") != request.npos)
    return {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 13\r\n\r\nHello, World!",
            true};
  return {"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!"};
}

const std::map<std::string_view, long (*)(long)> loops{
    {"file_append/direct", append_records},
    {"file_read_4k", read_pages},
    {"file_whole/1k", [](long n) { return repeat(n, [] { return read_whole("www/1k.bin"); }); }},
    {"file_whole/1m", [](long n) { return repeat(n, [] { return read_whole("www/1m.bin"); }); }},
    {"file_create", [](long n) { return repeat(n, create_and_remove); }},
    {"file_open/present",
     [](long n) { return repeat(n, [] { return open_and_close("www/1k.bin"); }); }},
    {"file_open/missing",
     [](long n) { return repeat(n, [] { return open_and_close("www/none"); }); }},
    {"file_stat", [](long n) { return repeat(n, stat_by_path); }},
    {"subprocess", [](long n) { return repeat(n, run_echo); }},
    {"tcp_round_trip/one", [](long n) { return round_trips(tcp_channel(), n); }},
    {"tcp_bulk", [](long n) { return transfer(tcp_channel(), n); }},
    {"tcp_connect", tcp_connections},
    {"tcp_copy", tcp_copy},
    {"udp_round_trip", [](long n) { return round_trips(udp_channel(), n); }},
    {"unix/round_trip", [](long n) { return round_trips(unix_channel(), n); }},
    {"unix/bulk", [](long n) { return transfer(unix_channel(), n); }},
    {"pipe/round_trip", [](long n) { return round_trips(pipe_channel(), pipe_channel(), n); }},
    {"pipe/bulk", [](long n) { return transfer(pipe_channel(), n); }},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  if (argv[2] == std::string_view("server")) bare_server(std::stoi(argv[3])).run(respond);
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_before = std::clock();
  const long answer = loops.at(argv[1])(std::stol(argv[3]));
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%ld %.9f %.9f\n", answer, took.count(),
              static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC);
}
