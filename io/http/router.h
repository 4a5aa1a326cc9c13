// router: a handler that picks another by the request's method and path.
//
//   weft::http::router routes;
//   routes.get("/users/{id}", show_user).get("/assets/{path...}", weft::http::static_files("www"));
//
// A pattern matches the whole path. {name} matches one segment that is not empty, and a final
// {name...} all that is left, which may be nothing. From left to right a literal segment wins over
// {name}, and that over {name...}, whatever the order of the calls. A GET route also answers HEAD.
// A path that no route has gets 404; one that only other methods have, 405 with an Allow header.
//
// Errors: a bad pattern, or a second route for the same requests, throws std::invalid_argument.
// Threads: set it up first; then any number of Gs may call it.
// Lifetimes: it keeps copies of its handlers and middleware, and must outlive the task that a call
// gives. serve() keeps a copy of the router, so later changes do not reach that.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/http/handler.h>

namespace weft::http {

// Stands around a handler: it may change the request or the response, or answer without `next`.
// An error for which response_for() gives other than 500 comes out of `next` as that response.
using middleware = std::function<task<response>(request&, const handler& next)>;

// `inner` with `outer` around it, for a route that needs middleware of its own.
handler wrap(handler inner, middleware outer);

class router {
 public:
  router& route(std::string_view method, std::string_view pattern, const handler& respond);
  // For every method that has no route of its own there.
  router& any(std::string_view pattern, const handler& respond) {
    return add("", pattern, respond);
  }

  router& get(std::string_view pattern, const handler& h) { return add("GET", pattern, h); }
  router& post(std::string_view pattern, const handler& h) { return add("POST", pattern, h); }
  router& put(std::string_view pattern, const handler& h) { return add("PUT", pattern, h); }
  router& patch(std::string_view pattern, const handler& h) { return add("PATCH", pattern, h); }
  router& del(std::string_view pattern, const handler& h) { return add("DELETE", pattern, h); }

  // For every request, also those that get 404 or 405, and whether a route was added before or
  // after. The first one used is the outermost. It sees the route's parameters.
  router& use(middleware around);

  task<response> operator()(request& asked) const;

 private:
  struct entry {
    std::string method;  // empty for any
    std::string pattern;
    std::vector<std::string> names;
    handler respond;
  };
  // A tree with a level for each segment. A node's children are places in `nodes_`.
  struct node {
    std::map<std::string, std::size_t, std::less<>> literals;
    std::optional<std::size_t> wildcard;
    std::vector<entry> exact;  // routes that end here
    std::vector<entry> rest;   // routes that go on with {name...}
  };
  class search;

  router& add(std::string_view method, std::string_view pattern, const handler& respond);
  task<response> through(std::size_t layer, request& asked, handler last) const;
  task<response> as_own_site(request& asked, const entry& route) const;

  std::vector<node> nodes_;  // the root first, once there is a route
  std::vector<middleware> layers_;
};

}  // namespace weft::http
