// The faults of the simulated network. Each takes effect at once, both ways. A host's traffic with
// itself takes no time and never fails.
//
// Outside a simulation these throw std::logic_error, and a figure that makes no sense throws
// std::invalid_argument naming it.
// Threads: only that of the run. No call here waits.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include <weft/io/sim/host.h>

namespace weft::sim {

struct link {
  // One way. Each packet takes a seeded time of up to `jitter` more.
  std::chrono::nanoseconds latency = std::chrono::milliseconds(1);
  std::chrono::nanoseconds jitter = std::chrono::microseconds(250);
  // In bytes a second, each way, shared by all that goes between the two hosts. Zero is no limit.
  std::uint64_t bandwidth = 0;

  // The chances, from 0 to 1, that a datagram is lost, is overtaken by later ones, or comes twice.
  // A stream sends again what is lost, 200 ms later.
  double loss = 0;
  double reordering = 0;
  double duplication = 0;
};

// Between all hosts that have no link of their own.
void set_link(const link& quality);
void set_link(const host& a, const host& b, const link& quality);

// Datagrams between them are lost, and streams stand still. As on Linux, connecting gives up after
// 127 s and sending after 924 s, with ETIMEDOUT.
void partition(const host& a, const host& b);
void partition(const std::vector<host>& one_side, const std::vector<host>& other_side);
// From every other host that there is.
void isolate(const host& alone);

void heal(const host& a, const host& b);
// Ends every partition.
void heal();

// Both ends of each connection between them get ECONNRESET, and what was on its way is lost. The
// two may be the same host.
void reset_connections(const host& a, const host& b);

}  // namespace weft::sim
