// A G's values are one immutable table. A snapshot shares it, and set() makes a new one, so
// starting a G costs the same however many variables there are.
#include <weft/sched/executor/task_local.h>

#include <vector>

#include <weft/core/task/internal/locals.h>

namespace weft::detail {
namespace {

struct binding {
  const void* variable;
  // Keeps that address from being used again, and tells when the variable is gone.
  std::weak_ptr<const void> lifetime;
  std::shared_ptr<const void> value;
};

struct bindings final : local {
  static constexpr char key = 0;
  bindings() : local(&key) {}

  [[nodiscard]] std::unique_ptr<local> inherit() const override {
    if (!table) return nullptr;
    auto snapshot = std::make_unique<bindings>();
    snapshot->table = table;
    return snapshot;
  }

  std::shared_ptr<const std::vector<binding>> table;
};

}  // namespace

const std::shared_ptr<const void>* find_binding(const void* variable) noexcept {
  const bindings* mine = current_locals().find<bindings>();
  if (mine != nullptr && mine->table)
    for (const binding& each : *mine->table)
      if (each.variable == variable) return &each.value;
  return nullptr;
}

void bind(const std::shared_ptr<const void>& variable, std::shared_ptr<const void> value) {
  bindings* const mine = &current_locals().find_or_add<bindings>();
  auto table = std::make_shared<std::vector<binding>>();
  if (mine->table)
    for (const binding& each : *mine->table)
      if (each.variable != variable.get() && !each.lifetime.expired()) table->push_back(each);
  if (value) table->push_back({variable.get(), variable, std::move(value)});
  // The old value's destructor may use task_locals, so it runs after the change is complete.
  const auto replaced = std::exchange(mine->table, std::move(table));
}

saved_bindings::saved_bindings() noexcept {
  if (const bindings* const mine = current_locals().find<bindings>()) table_ = mine->table;
}

void saved_bindings::restore() const {
  locals& all = current_locals();
  bindings* const mine = table_ ? &all.find_or_add<bindings>() : all.find<bindings>();
  // The destructor of a value that goes may set another.
  while (mine != nullptr && mine->table != table_) {
    const auto replaced =
        std::exchange(mine->table, std::static_pointer_cast<const std::vector<binding>>(table_));
  }
}

}  // namespace weft::detail
