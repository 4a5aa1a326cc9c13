#include <weft/io/http/internal/error_response.h>

#include <string>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/executor/report.h>

namespace weft::http {

response response_for(const std::exception_ptr& error) {
  std::optional<response> meant = detail::response_meant_by(failure(error));
  return meant ? std::move(*meant) : detail::bare_error(500);
}

namespace detail {

response bare_error(int status) { return text(std::string(reason_phrase(status)) + '\n', status); }

int status_for_fault(std::error_code code) noexcept {
  if (code == errc::body_too_large) return 413;
  if (code == errc::header_too_large) return 431;
  if (code == errc::unsupported_coding) return 501;
  if (code == std::errc::timed_out) return 408;
  return 400;
}

bool is_request_fault(const failure& why) noexcept try {
  why.raise();
} catch (const request_fault&) {
  return true;
} catch (...) {
  return false;
}

std::optional<response> response_meant_by(const failure& why) {
  if (!why.is_error()) return std::nullopt;
  try {
    why.raise();
  } catch (const error& meant) {
    return text(std::string(meant.what()) + '\n', meant.status());
  } catch (const request_fault& fault) {
    return bare_error(status_for_fault(fault.code()));
  } catch (const std::system_error& other) {
    if (other.code() == std::errc::timed_out) return bare_error(504);
  } catch (...) {
  }
  return std::nullopt;
}

void report_later_errors(const request& of, const failure& why) {
  for (const std::exception_ptr& later : why.later_errors())
    report("the handler", of, failure(later));
}

void report(const char* what, const request& of, const failure& why) {
  // The query is left out, as it may hold secrets.
  std::string_view target = of.target();
  report_error(std::string(what) + " for " + std::string(of.method()) + ' ' +
                   quote(take_until(target, '?')) + " failed",
               why);
}

}  // namespace detail
}  // namespace weft::http
