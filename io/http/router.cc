#include <weft/io/http/router.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <weft/io/http/internal/error_response.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/executor/internal/site_mark.h>
#include <weft/sched/executor/yield.h>

namespace weft::http {
namespace {

using detail::take_segment;

task<response> no_route(std::string allowed) {
  if (allowed.empty()) co_return text("Not Found\n", 404);
  response refusal = text("Method Not Allowed\n", 405);
  refusal.headers.add("Allow", allowed);
  co_return refusal;
}

// What a middleware gets from `next`: an error that stands for a response is that response.
task<response> with_errors_answered(request& asked, task<response> inner) {
  result<response> made = co_await weft::detail::outcome_of<task<response>>{inner, {}};
  if (made) co_return std::move(made).value();
  std::optional<response> meant = detail::response_meant_by(made.failure());
  if (!meant) co_return weft::detail::failing{std::move(made).failure()};
  detail::report_later_errors(asked, made.failure());
  co_return std::move(*meant);
}

// A handler may also throw before it gives its task.
task<response> call(const handler& respond, request& asked) { co_return co_await respond(asked); }

}  // namespace

// Walks the tree, best match first, and leaves the parameters in the request.
class router::search {
 public:
  search(const std::vector<node>& nodes, request& asked) noexcept : nodes_(nodes), asked_(asked) {}

  // `path` is still encoded, so that %2F does not divide a segment.
  const entry* below(const node& at, std::string_view path) {
    if (path.empty()) return pick(at.exact);
    std::string_view rest = path;
    std::string_view segment = take_segment(rest);
    std::string decoded;
    if (segment.find('%') != std::string_view::npos) segment = decoded = *percent_decode(segment);

    if (const auto literal = at.literals.find(segment); literal != at.literals.end())
      if (const entry* found = below(nodes_[literal->second], rest)) return found;

    if (at.wildcard && !segment.empty()) {
      asked_.params_.emplace_back("", segment);
      if (const entry* found = below(nodes_[*at.wildcard], rest)) return found;
      asked_.params_.pop_back();
    }

    const entry* const found = pick(at.rest);
    if (found != nullptr) {
      asked_.params_.emplace_back("", *percent_decode(path.substr(1)));
      asked_.last_param_is_rest_ = true;
    }
    return found;
  }

  // The methods of the routes that had the path.
  std::string allowed;

 private:
  const entry* pick(const std::vector<entry>& routes) {
    const entry* second_best = nullptr;
    for (const entry& each : routes) {
      if (each.method == asked_.method()) return &each;
      if (each.method == "GET" && asked_.method() == "HEAD") second_best = &each;
      if (each.method.empty() && second_best == nullptr) second_best = &each;
    }
    if (second_best != nullptr) return second_best;
    for (const entry& each : routes) {
      allow(each.method);
      if (each.method == "GET") allow("HEAD");
    }
    return nullptr;
  }

  void allow(std::string_view method) {
    if (!detail::lists(allowed, method)) allowed.append(allowed.empty() ? "" : ", ").append(method);
  }

  const std::vector<node>& nodes_;
  request& asked_;
};

handler wrap(handler inner, middleware outer) {
  if (!outer) throw std::invalid_argument("weft::http::wrap: the middleware is empty");
  const handler next = [inner](request& asked) {
    return with_errors_answered(asked, call(inner, asked));
  };
  return [next, outer = std::move(outer)](request& asked) { return outer(asked, next); };
}

router& router::route(std::string_view method, std::string_view pattern, const handler& respond) {
  if (!detail::is_token(method))
    throw std::invalid_argument("weft::http::router: " + detail::quote(method) +
                                " is not a method");
  return add(method, pattern, respond);
}

router& router::add(std::string_view method, std::string_view pattern, const handler& respond) {
  const auto refuse = [pattern](const std::string& why) {
    throw std::invalid_argument("weft::http::router: " + detail::quote(pattern) + ' ' + why);
  };
  if (!pattern.starts_with('/')) refuse("does not start with a slash");

  entry added{std::string(method), std::string(pattern), {}, respond};
  if (nodes_.empty()) nodes_.emplace_back();
  std::size_t at = 0;
  const auto new_node = [this] {
    nodes_.emplace_back();
    return nodes_.size() - 1;
  };
  bool takes_rest = false;
  for (std::string_view left = pattern; !left.empty();) {
    if (takes_rest) refuse("goes on after {name...}");
    const std::string_view segment = take_segment(left);
    if (segment.find_first_of("{}") == std::string_view::npos) {
      const auto known = nodes_[at].literals.find(segment);
      const std::size_t child = known != nodes_[at].literals.end() ? known->second : new_node();
      nodes_[at].literals.emplace(segment, child);
      at = child;
      continue;
    }
    if (!segment.starts_with('{') || !segment.ends_with('}'))
      refuse("has a parameter that is not a whole segment");
    takes_rest = segment.ends_with("...}");
    const std::string name(segment.substr(1, segment.size() - (takes_rest ? 5 : 2)));
    if (!detail::is_token(name)) refuse("has a parameter with no proper name");
    if (std::ranges::count(added.names, name) != 0) refuse("has two parameters named " + name);
    added.names.push_back(name);
    if (takes_rest) continue;
    const std::size_t child = nodes_[at].wildcard ? *nodes_[at].wildcard : new_node();
    nodes_[at].wildcard = child;
    at = child;
  }

  std::vector<entry>& routes = takes_rest ? nodes_[at].rest : nodes_[at].exact;
  for (const entry& other : routes)
    if (other.method == method)
      refuse("takes the same requests as " + detail::quote(other.pattern));
  routes.push_back(std::move(added));
  return *this;
}

router& router::use(middleware around) {
  if (!around) throw std::invalid_argument("weft::http::router: the middleware is empty");
  layers_.push_back(std::move(around));
  return *this;
}

task<response> router::operator()(request& asked) const {
  asked.params_.clear();
  asked.last_param_is_rest_ = false;
  search walk(nodes_, asked);
  const std::string_view path = asked.encoded_path_;
  const entry* const found =
      path.starts_with('/') && !nodes_.empty() ? walk.below(nodes_.front(), path) : nullptr;
  asked.route_ = found != nullptr ? std::string_view(found->pattern) : std::string_view();
  if (found == nullptr)
    return through(0, asked, [allowed = walk.allowed](request&) { return no_route(allowed); });

  for (std::size_t i = 0; i < found->names.size(); ++i) asked.params_[i].first = found->names[i];
  if (weft::detail::site_mark::is_wanted()) return as_own_site(asked, *found);
  return layers_.empty() ? found->respond(asked) : through(0, asked, found->respond);
}

// So that a route which computes does not get the others deferred along with it.
task<response> router::as_own_site(request& asked, const entry& route) const {
  const weft::detail::site_mark mark(&route);
  co_await yield();
  co_return co_await through(0, asked, route.respond);
}

task<response> router::through(std::size_t layer, request& asked, handler last) const {
  if (layer == layers_.size()) co_return co_await last(asked);
  const handler next = [&](request& passed) {
    return with_errors_answered(passed, through(layer + 1, passed, last));
  };
  co_return co_await layers_[layer](asked, next);
}

}  // namespace weft::http
