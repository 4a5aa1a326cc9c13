// The responses that errors become.
#pragma once

#include <optional>
#include <system_error>

#include <weft/core/task/failure.h>
#include <weft/io/http/request.h>
#include <weft/io/http/response.h>

namespace weft::http::detail {

// With its reason phrase for a body.
response bare_error(int status);
// For what is wrong with a request.
int status_for_fault(std::error_code code) noexcept;

// Whether it came of reading the request's body, and so is the client's to answer for.
bool is_request_fault(const failure& why) noexcept;
// Nothing if it is the handler that is at fault, or if it is a cancellation.
std::optional<response> response_meant_by(const failure& why);
// The response stands only for the first error, so this reports the others.
void report_later_errors(const request& of, const failure& why);
// `what` is "the handler", say.
void report(const char* what, const request& of, const failure& why);

}  // namespace weft::http::detail
