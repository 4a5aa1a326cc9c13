// The names that set_name() gives. One lives among its G's locals, so a G without a name pays
// nothing. They are also in one list, from which a dump gets those of Gs that are running.
#pragma once

#include <memory>
#include <string>

namespace weft::detail {

class routine;

// Null if it has none. By the G itself, or while it cannot run.
std::shared_ptr<const std::string> name_of(const routine& named) noexcept;

// The same from any thread, for a G that may be gone. It takes time for each name that there is.
std::shared_ptr<const std::string> name_of_running(const routine* named) noexcept;

}  // namespace weft::detail
