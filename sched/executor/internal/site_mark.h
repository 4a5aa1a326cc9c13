// For code that hands many kinds of work to Gs that are otherwise alike, as a router does. While a
// mark lives, the throttle takes the calling G's turns for that kind of work: so that one kind
// which computes does not get the others deferred. It counts from the G's next turn on.
#pragma once

namespace weft::detail {

class site_mark {
 public:
  // Whether the caller's runtime has so many computing Gs that a mark, and a yield, would pay.
  static bool is_wanted() noexcept;

  explicit site_mark(const void* kind);
  site_mark(const site_mark&) = delete;
  site_mark& operator=(const site_mark&) = delete;
  ~site_mark() { *marked_ = before_; }

 private:
  const void** marked_;
  const void* before_;
};

}  // namespace weft::detail
