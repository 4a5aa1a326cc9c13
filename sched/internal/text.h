// How errors, dumps and traces word things.
#pragma once

#include <source_location>
#include <string>
#include <string_view>
#include <typeinfo>

namespace weft {
class waiter;
}

namespace weft::detail {

// "file:line".
std::string place_text(std::source_location place);
std::string place_text(std::string_view file, unsigned line);

// The qualified name in a function's signature, without template arguments.
std::string function_text(std::string_view signature);

// What a waiter says that it waits for, or else the name of its type.
std::string wait_text(const waiter& waiting);
std::string wait_text(const char* said, const std::type_info& type);

// With control characters as \xNN, so that it cannot forge a line or steer a terminal.
std::string printable(std::string_view text);

// A JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(std::string_view text);

}  // namespace weft::detail
