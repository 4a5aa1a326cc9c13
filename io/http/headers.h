// headers: the fields of a message, in order. A name may repeat, and its case does not matter.
//
// Errors: a name that is no token, or a value with CR, LF or another control character but tab,
// throws std::invalid_argument and changes nothing. Spaces around a value are dropped.
// Lifetimes: the views that it gives last until it is changed, moved or destroyed.
// Threads: a plain value: any number may read it while none changes it.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::http {

namespace detail {
struct header_access;
}

struct field {
  std::string_view name;
  std::string_view value;
};

class headers {
 public:
  class iterator {
   public:
    using iterator_concept = std::forward_iterator_tag;
    using value_type = field;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    field operator*() const noexcept { return current_; }
    iterator& operator++() noexcept {
      return *this = iterator(rest_.substr(current_.name.size() + current_.value.size() + 4));
    }
    iterator operator++(int) noexcept {
      const iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const iterator& other) const noexcept {
      return rest_.size() == other.rest_.size();
    }

   private:
    friend headers;
    explicit iterator(std::string_view rest) noexcept;

    std::string_view rest_;
    field current_;
  };

  headers() = default;
  headers(std::initializer_list<field> fields);

  headers& add(std::string_view name, std::string_view value);
  // Replaces every field of that name.
  headers& set(std::string_view name, std::string_view value);
  headers& remove(std::string_view name);

  // The first value of that name.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const noexcept;
  [[nodiscard]] std::vector<std::string_view> get_all(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const noexcept {
    return get(name).has_value();
  }

  [[nodiscard]] bool empty() const noexcept { return lines_.empty(); }
  [[nodiscard]] iterator begin() const noexcept { return iterator(lines_); }
  [[nodiscard]] iterator end() const noexcept { return {}; }

 private:
  friend detail::header_access;

  // "Name: value\r\n" for each field: one allocation for all.
  std::string lines_;
};

}  // namespace weft::http
