// Common mistakes, each with a part of what the compiler must say of it. This is no .cc file, since
// tools/lint would want it to compile.
#include <weft/io/http.h>
#include <weft/weft.h>

#include <future>

using namespace std::chrono_literals;
using weft::task;
namespace http = weft::http;
using job = std::unique_ptr<int>;

void plain();
task<int> count();
task<bool> allowed();
task<> work(int);
task<> take(job);
task<> bump(int&);
task<> talk(weft::tcp_stream);
weft::generator<int> numbers();
weft::async_generator<int> ticks();

task<> forgetting_co_await(weft::tcp_stream peer, weft::buffered_reader in) {
  work(1);                              // expected-warning {{until it is awaited}}
  weft::sleep(1s);                      // expected-warning {{must be awaited}}
  peer.write_all("hello");              // expected-warning {{must be awaited}}
  [[maybe_unused]] int n = count();     // expected-error {{not its result: co_await it}}
  if (allowed()) plain();               // expected-error {{not its result: co_await it}}
  while (auto line = in.read_line()) {  // expected-error {{not its result: co_await it}}
  }
  co_return;
}

// Apart, since an error in a function hides its unused variables.
void forgetting_co_await_of_a_lock(weft::mutex& lock) {
  auto guard = lock.lock();  // expected-warning {{unused variable}}
}

task<int> forgetting_co_await_at_the_end() {
  co_return count();  // expected-error {{write co_return co_await}}
}

task<> awaiting_no_awaitable(std::future<int> future, weft::channel<int> channel) {
  co_await 5;          // expected-error {{this is no awaitable}}
  co_await plain();    // expected-error {{A plain call needs no co_await}}
  co_await future;     // expected-error {{get() in weft::blocking}}
  co_await channel;    // expected-error {{a channel's recv()}}
  co_await numbers();  // expected-error {{loop over a generator}}
  co_await ticks();    // expected-error {{an async_generator's next()}}
}

weft::generator<int> awaiting_in_a_generator() {
  co_await work(1);  // expected-error {{make it a weft::async_generator}}
}

task<int> yielding_in_a_task() {
  co_yield 1;  // expected-error {{make it a weft::async_generator}}
}

void looping_over_an_async_generator() {
  for (int tick : ticks()) (void)tick;  // expected-error {{while (auto item = co_await}}
}

// The compiler's own words, which docs/debugging.md explains.
void awaiting_in_a_plain_function() {  // expected-error {{cannot be a coroutine}}
  co_await work(1);
}
auto awaiting_in_a_plain_lambda = [] { co_await work(1); };  // expected-error {{deduced return}}

// clang reports a deleted call operator twice.
void starting(weft::scope& scope, job next, int n, task<> named) {
  weft::go(work, "one");    // expected-error 1+ {{arguments that fit it}}
  scope.go(work);           // expected-error 1+ {{arguments that fit it}}
  weft::go(bump, n);        // expected-error 1+ {{pass std::ref(x)}}
  weft::go_fiber(bump, n);  // expected-error 1+ {{pass std::ref(x)}}
  weft::go(take, next);     // expected-error 1+ {{cannot be copied: std::move it}}
  weft::go(named);          // expected-error 1+ {{cannot be copied: std::move it}}
}

void running(weft::runtime& runtime) {
  weft::run(work);     // expected-error {{write run(f(x))}}
  weft::run(work, 1);  // expected-error {{write run(f(x))}}
  runtime.run(work);   // expected-error {{write run(f(x))}}
}

task<> by_reference(weft::tcp_stream&);
task<> with_more(weft::tcp_stream, int&);
void no_task(weft::tcp_stream);

task<> serving(weft::tcp_listener listener) {
  co_await listener.serve(by_reference);  // expected-error {{takes the stream by value}}
  co_await listener.serve(with_more);     // expected-error {{a lambda capture anything else}}
  co_await listener.serve(no_task);       // expected-error {{returns a weft::task<>}}
}

task<> copying(task<> named, weft::tcp_stream peer, weft::unix_stream local) {
  auto again = named;   // expected-error {{cannot be copied: std::move it}}
  co_await talk(peer);  // expected-error {{one owner: std::move it}}
  auto other = local;   // expected-error {{one owner: std::move it}}
}

task<> sending(weft::channel<job> jobs, job next) {
  co_await jobs.send(next);          // expected-error {{std::move it}}
  if (jobs.try_send(next)) plain();  // expected-error {{std::move it}}
}

task<> selecting(weft::channel<int> in, weft::tcp_stream peer, weft::mutable_buffer buffer) {
  co_await weft::select(in.recv(), count());            // expected-error {{with when_any}}
  co_await weft::select_in_order(in, weft::sleep(1s));  // expected-error {{such as recv()}}
  (void)weft::try_select(peer.read(buffer));            // expected-error {{or readable()}}
  weft::only_if(true, allowed());                       // expected-error {{with when_any}}
}

task<> timing(http::server_options options, std::chrono::system_clock::time_point noon) {
  co_await weft::timeout(5, count());   // expected-error {{a time needs a unit}}
  co_await weft::sleep(0.5);            // expected-error {{a time needs a unit}}
  options.idle_timeout = 60;            // expected-error {{a time needs a unit}}
  co_await weft::timeout(count(), 5s);  // expected-error {{the time comes first}}
  co_await weft::timeout(5s, count);    // expected-error {{and then an awaitable}}
  co_await weft::sleep(noon);           // expected-error {{a time from weft::now()}}
}

task<> gathering() {
  co_await weft::when_all(count, work(1));  // expected-error {{what calling it gives}}
  co_await weft::when_any(count, work(1));  // expected-error {{what calling it gives}}
  co_await weft::with_scope(count);         // expected-error {{takes a weft::scope&}}
}

void locking(weft::mutex& lock) {
  lock.unlock();  // expected-error {{auto guard = co_await}}
}

void routing(http::router& routes) {
  const auto no_request = [] { return http::text("hello"); };
  const auto no_response = [](http::request&) { return "hello"; };
  auto counting = [n = 0](http::request&) mutable { return http::text(std::to_string(++n)); };
  routes.get("/", no_request);   // expected-error {{takes an http::request&}}
  routes.get("/", no_response);  // expected-error {{returns an http::response}}
  routes.get("/", counting);     // expected-error {{is not mutable}}
}

// Generic code can still ask whether a call is valid.
template <class A>
concept can_select = requires(A arm) { weft::select(arm); };
static_assert(can_select<weft::ticker> && !can_select<task<>>);
static_assert(std::invocable<decltype((weft::go)), decltype(work), int>);
static_assert(!std::invocable<decltype((weft::go)), decltype(work)>);
static_assert(!std::convertible_to<int, weft::deadline>);
static_assert(!std::convertible_to<int, http::handler>);
static_assert(!std::convertible_to<task<int>, int>);
static_assert(!std::ranges::range<weft::async_generator<int>>);
