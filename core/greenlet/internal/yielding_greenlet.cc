#include <weft/core/greenlet/internal/yielding_greenlet.h>

#include <memory>
#include <utility>

#include <weft/core/task/errors.h>
#include <weft/core/task/internal/locals.h>

namespace weft::detail {

// The producers of one tree that are not paused at a yield, innermost first.
struct yielding_greenlet::running_list final : local {
  static constexpr char key = 0;
  running_list() : local(&key) {}

  static running_list& mine() { return current_locals().find_or_add<running_list>(); }

  yielding_greenlet* first = nullptr;
};

yielding_greenlet::yielding_greenlet(const std::type_info& type, const greenlet& consumer)
    : type_(type), running_(running_list::mine()), consumer_(&consumer) {
  link();
}

yielding_greenlet::~yielding_greenlet() {
  unlink();
  if (consumer_ == nullptr) return;
  const greenlet me = greenlet::current();
  // A consumer that the body itself made cannot be its parent as well.
  for (greenlet each = *consumer_; !each.empty(); each = each.parent())
    if (each.parent() == me) each.set_parent(me.parent());
  me.set_parent(*consumer_);
}

void yielding_greenlet::link() noexcept { outer_ = std::exchange(running_.first, this); }

void yielding_greenlet::unlink() noexcept {
  yielding_greenlet** place = &running_.first;
  while (*place != nullptr && *place != this) place = &(*place)->outer_;
  if (*place != nullptr) *place = outer_;
}

yielding_greenlet& yielding_greenlet::innermost(const std::type_info& type) {
  yielding_greenlet* found = running_list::mine().first;
  if (found == nullptr) throw_misuse("weft::yielder: current() outside any greenlet_generator");
  if (found->type_ != type)
    throw_misuse("weft::yielder: current(), but the running generator yields another type");
  return *found;
}

bool yielding_greenlet::pass(void* item) {
  if (dropped_) return false;
  if (consumer_ == nullptr) throw_misuse("weft::yielder: called from outside its body");
  unlink();
  try {
    consumer_ = std::exchange(consumer_, nullptr)->switch_to(item).as<const greenlet*>();
  } catch (const greenlet_exit&) {
    dropped_ = true;
  }
  link();
  return !dropped_;
}

void detach_from_creator(const greenlet& producer) {
  greenlet main = producer.parent();
  while (!main.parent().empty()) main = main.parent();
  producer.set_parent(main);
}

void close_producer(const greenlet& producer) {
  const greenlet consumer = greenlet::current();
  greenlet main = consumer;
  for (; !main.parent().empty(); main = main.parent())
    if (main == producer) return;
  if (producer.parent() != main) return;
  producer.set_parent(consumer);
  producer.throw_in();
}

void* next_item_of(const greenlet& producer) {
  if (producer.dead())
    throw greenlet_error("weft::greenlet_generator: the thread or G that began it has ended");
  const greenlet consumer = greenlet::current();
  value got = producer.switch_to(&consumer);
  return producer.dead() ? nullptr : std::move(got).as<void*>();
}

}  // namespace weft::detail
