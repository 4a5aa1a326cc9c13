#include <weft/sched/executor/report.h>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft {

void report_error(std::string_view context, const failure& errors) {
  detail::scheduler::current("report_error").errors()->report(context, errors);
}

void report_error(std::string_view context, const std::exception_ptr& error) {
  detail::scheduler::current("report_error").errors()->report(context, error);
}

}  // namespace weft
