#include <weft/sched/executor/report.h>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft {

void report_error(std::string_view context, const failure& errors) {
  if (detail::scheduler* const home = detail::scheduler::find_current())
    home->errors()->report(context, errors);
  else
    detail::error_sink().report(context, errors);
}

void report_error(std::string_view context, const std::exception_ptr& error) {
  if (error) report_error(context, failure(error));
}

}  // namespace weft
