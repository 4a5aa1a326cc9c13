// report_error(context, error): passes an error that can be thrown to nobody to options::on_error,
// as a server does when one request fails and the rest go on. Its later errors follow, each in a
// call of its own. Outside a runtime they go to standard error.
//
// Threads: any. on_error runs on the caller's thread, before this returns.
#pragma once

#include <exception>
#include <string_view>

#include <weft/core/task/failure.h>

namespace weft {

void report_error(std::string_view context, const failure& errors);
void report_error(std::string_view context, const std::exception_ptr& error);

}  // namespace weft
