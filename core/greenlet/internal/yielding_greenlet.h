// The switches between a greenlet_generator's body (the producer) and whoever reads it.
//
// The consumer sends the address of a handle to itself, and gets back the address of an item. It
// may be another greenlet each time. A paused producer must hold no handle to it, not even as its
// parent: a consumer that has the generator on its stack could then never be dropped. So the
// producer hangs under the main greenlet, and takes the consumer as its parent only as it ends.
#pragma once

#include <typeinfo>

#include <weft/core/greenlet.h>

namespace weft::detail {

// Lives on the producer's stack, around the body.
class yielding_greenlet {
 public:
  yielding_greenlet(const yielding_greenlet&) = delete;
  yielding_greenlet& operator=(const yielding_greenlet&) = delete;

 protected:
  yielding_greenlet(const std::type_info& type, const greenlet& consumer);
  ~yielding_greenlet();

  static yielding_greenlet& innermost(const std::type_info& type);

  // False if the generator has been dropped.
  bool pass(void* item);

 private:
  struct running_list;

  void link() noexcept;
  void unlink() noexcept;

  const std::type_info& type_;
  running_list& running_;
  yielding_greenlet* outer_ = nullptr;
  const greenlet* consumer_;  // null while paused, and once dropped
  bool dropped_ = false;
};

void detach_from_creator(const greenlet& producer);

// Null at the end.
void* next_item_of(const greenlet& producer);

// Ends a paused producer, and throws its error. One that cannot switch back to the caller is left
// for its handle to end.
void close_producer(const greenlet& producer);

}  // namespace weft::detail
