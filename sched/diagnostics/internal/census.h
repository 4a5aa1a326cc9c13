// Finds the Gs of a runtime, and copies what a dump says about them, during a standstill.
//
// No list of all Gs is kept. One that has waited is in the cancellation tree; any other is queued,
// running, or waits for the children of a when_all, from which its node is reached upward.
//
// A G that is not running stays as it is, and keeps its ancestors alive. One that is running may
// end at any moment: only what never changes is read of it, and only while the tree's locks or a
// descendant keep it alive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <source_location>
#include <string>
#include <tuple>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace weft::detail {

class cancel_node;
class routine;
class observer;

struct g_report {
  enum class state : std::uint8_t { running, ready, unstarted, waiting, joining };
  // An await, a fiber's wait with the return addresses on its stack, or neither for a gap.
  struct step {
    std::source_location at;
    std::vector<const void*> stack;
    std::size_t repeats = 1;
  };
  static constexpr std::size_t none = ~std::size_t{0};

  std::size_t parent = none;    // an index, which may be higher than its own
  const void* group = nullptr;  // the parent's scope or when_all that it is in
  std::source_location origin;
  std::shared_ptr<const std::string> name;
  const char* kind = "G";
  state now = state::running;
  bool is_child = false;  // of a when_all
  bool cancelled = false;
  bool shielded = false;
  std::string whereabouts;
  // These two are null if its waiter is not known. They become text after the standstill.
  const std::type_info* waiter_type = nullptr;
  const char* waits_for = nullptr;
  std::string subject;      // only for the first few Gs that wait in one place
  std::vector<step> steps;  // innermost first
};

class census {
 public:
  // `expected` is about how many there are.
  static std::vector<g_report> take(observer& home, std::size_t expected);

 private:
  explicit census(observer& home) noexcept : home_(home) {}

  void walk_tree(cancel_node& root);
  void walk_queues();
  void add_queued(routine& queued);
  // The G and its ancestors are alive during the call.
  void add(routine& found);
  void read(const routine& still, g_report& report);
  static void read_frames(const routine& still, g_report& report);

  observer& home_;
  std::vector<g_report> reports_;
  std::vector<const routine*> members_;  // beside the reports
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const routine*, std::size_t> index_{&memory_};
  std::pmr::unordered_set<const routine*> queued_{&memory_};
  std::map<std::tuple<const void*, unsigned, const void*, unsigned>, int> subjects_;
};

}  // namespace weft::detail
