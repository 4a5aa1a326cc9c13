// handler: any callable that answers a request, with a response or with an awaitable that gives
// one.
//
//   [](weft::http::request& asked) { return weft::http::text("hello\n"); }
//   [](weft::http::request& asked) -> weft::task<weft::http::response> { ... }
//
// It owns the callable, so a lambda's captures stay alive; copies share it. Many Gs call it at
// once, so it is called as const.
//
// Errors and cancellation: the callable's own; <weft/io/http/server.h> says what becomes of them.
// Lifetimes: the handler and the request must outlive the task that a call gives.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/awaitable.h>
#include <weft/core/task/task.h>
#include <weft/io/http/request.h>
#include <weft/io/http/response.h>

namespace weft::http {

template <class Answer>
concept answer = std::convertible_to<Answer, response> ||
                 (awaitable<Answer> && std::convertible_to<awaited_t<Answer>, response>);

template <class Function>
concept request_handler = std::invocable<const Function&, request&> &&
                          answer<std::invoke_result_t<const Function&, request&>>;

class handler {
 public:
  template <class Function>
    requires(!std::same_as<Function, handler> && request_handler<Function>)
  handler(Function function)  // NOLINT(*-explicit-*)
      : function_(std::make_shared<Function>(std::move(function))), call_(&call<Function>) {}
  handler(...) WEFT_MISUSE(
      "a handler takes an http::request&, returns an http::response or a task of one, and is not "
      "mutable");
  // It has no moved-from state.
  handler(const handler&) = default;
  handler& operator=(const handler&) = default;

  // The handler must outlive the task.
  task<response> operator()(request& asked) const { return call_(function_.get(), asked); }

 private:
  template <request_handler Function>
  static task<response> call(const void* erased, request& asked) {
    const Function& function = *static_cast<const Function*>(erased);
    if constexpr (std::same_as<decltype(function(asked)), task<response>>)
      return function(asked);
    else
      return adapt(function, asked);
  }

  template <request_handler Function>
  static task<response> adapt(const Function& function, request& asked) {
    if constexpr (std::convertible_to<decltype(function(asked)), response>)
      co_return function(asked);
    else
      co_return co_await function(asked);
  }

  std::shared_ptr<const void> function_;
  task<response> (*call_)(const void*, request&);
};

}  // namespace weft::http
