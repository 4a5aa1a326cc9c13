// Plain sockets on 127.0.0.1, for the programs that use no framework.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <concepts>
#include <cstdio>
#include <cstdlib>

// Gives a system call's result, or ends the program with its error.
template <std::signed_integral T>
T checked(T result, const char* call) {
  if (result >= 0) return result;
  std::perror(call);
  std::exit(1);
}

inline void enable(int fd, int level, int option) {
  const int on = 1;
  checked(setsockopt(fd, level, option, &on, sizeof on), "setsockopt");
}

inline sockaddr_in loopback(int port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

// With port 0 the kernel picks one.
inline int bind_loopback(int type, int port) {
  const sockaddr_in at = loopback(port);
  const int fd = checked(socket(AF_INET, type, 0), "socket");
  if (port != 0) enable(fd, SOL_SOCKET, SO_REUSEADDR);
  checked(bind(fd, reinterpret_cast<const sockaddr*>(&at), sizeof at), "bind");
  return fd;
}

// Its connections inherit TCP_NODELAY.
inline int listen_loopback(int port) {
  const int fd = bind_loopback(SOCK_STREAM, port);
  enable(fd, IPPROTO_TCP, TCP_NODELAY);
  checked(listen(fd, 65535), "listen");
  return fd;
}

inline int port_of(int fd) {
  sockaddr_in at{};
  socklen_t size = sizeof at;
  checked(getsockname(fd, reinterpret_cast<sockaddr*>(&at), &size), "getsockname");
  return ntohs(at.sin_port);
}

inline int connect_to(int fd, int port) {
  const sockaddr_in to = loopback(port);
  checked(connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof to), "connect");
  return fd;
}

inline int connect_loopback(int port) {
  const int fd = connect_to(checked(socket(AF_INET, SOCK_STREAM, 0), "socket"), port);
  enable(fd, IPPROTO_TCP, TCP_NODELAY);
  return fd;
}
