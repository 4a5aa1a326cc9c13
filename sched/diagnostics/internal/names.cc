#include <weft/sched/diagnostics/internal/names.h>

#include <array>
#include <cstdint>

#include <weft/core/task/errors.h>
#include <weft/sched/diagnostics.h>
#include <weft/sched/executor/internal/routine.h>

namespace weft::detail {
namespace {

struct given_name;

// Sharded by G, so that Ps that name their Gs seldom meet.
struct alignas(64) name_list {
  spinlock lock;
  intrusive_list<given_name> names;
};

name_list& list_for(const routine* named) noexcept {
  static constinit std::array<name_list, 61> lists;
  return lists[reinterpret_cast<std::uintptr_t>(named) % lists.size()];
}

struct given_name final : local, list_link {
  static constexpr char key = 0;
  explicit given_name(const routine& named) : local(&key), named(&named) {
    const spin_guard hold(list_for(&named).lock);
    list_for(&named).names.push_back(*this);
  }
  ~given_name() override {
    const spin_guard hold(list_for(named).lock);
    list_for(named).names.remove(*this);
  }

  const routine* named;
  std::shared_ptr<const std::string> text;  // written under the list's lock
};

}  // namespace

std::shared_ptr<const std::string> name_of(const routine& named) noexcept {
  const auto* const given = named.locals.find<given_name>();
  return given != nullptr ? given->text : nullptr;
}

std::shared_ptr<const std::string> name_of_running(const routine* named) noexcept {
  name_list& list = list_for(named);
  const spin_guard hold(list.lock);
  for (const given_name* each = list.names.front(); each != nullptr;
       each = intrusive_list<given_name>::after(*each))
    if (each->named == named) return each->text;
  return nullptr;
}

}  // namespace weft::detail

void weft::set_name(std::string_view name) {
  using detail::given_name;
  detail::routine* const self = detail::current_routine();
  if (self == nullptr) detail::throw_misuse("weft::set_name: the caller is not a G");
  auto text = std::make_shared<const std::string>(name.substr(0, 200));
  auto& given = self->locals.find_or_add<given_name>(*self);
  const spin_guard hold(detail::list_for(self).lock);
  given.text.swap(text);
}
