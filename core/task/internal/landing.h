// A throw that is caught in the function that makes it, without the unwinder.
//
// Every coroutine has a catch block around its body, so what an await throws never leaves that
// function. There is then nothing to unwind, and all that the unwinder does, for about a
// microsecond, is to find the landing pad: the code that runs the destructors and picks the catch
// block. The answer depends only on the place and the exception's type. So the C++ library's
// personality routine is asked once, and from then on the throw is a return to that pad, with the
// exception set up as the Itanium C++ ABI lays down. The program sees no difference.
//
// The unwinder is left to do it if:
// - the handler is in another function, or the exception is not of a class type;
// - the function may have arguments on the stack, which the unwinder would take off;
// - the code or the type belongs to a library that may be unloaded, and another put in its place;
// - the C++ library is not libstdc++, or there is no memory.
#pragma once

#include <cstdint>
#include <exception>

namespace weft::detail {

// What a landing pad is given, in the two registers in which a function returns this.
struct landing {
  void* exception;
  std::intptr_t handler;
};

// Begins to throw `thrown` from the call that is to return to `resume_at`, and changes that to the
// pad. If the unwinder has to do it, this has no effect and gives no exception.
landing begin_throw(std::exception_ptr thrown, void*& resume_at) noexcept;
// The same for weft::cancelled, whose one object all threads share without counting its owners.
landing begin_cancelled(void*& resume_at) noexcept;

// The standard gives an exception_ptr equality, but no address. The ABI makes it one pointer.
void* thrown_object(const std::exception_ptr& exception) noexcept;

}  // namespace weft::detail
