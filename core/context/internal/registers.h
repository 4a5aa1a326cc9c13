// The part of a context switch that depends on the processor. The rest is in entry.S.
//
// The switch is inline, and tells the compiler that it destroys every register. So only the values
// that are live get saved, and no call is left without its return: a switch that is a function
// costs a mispredicted return each time, which is more than all the rest of it.
//
// The frame pointer and the base pointer (which addresses a frame that is both realigned and of
// variable size) cannot be declared destroyed, so they are saved by hand.
#pragma once

#include <cstdint>

namespace weft::detail {

// The assembly relies on this order.
struct registers {
  void* stack_pointer = nullptr;
  void* resume_at = nullptr;
  void* frame_pointer = nullptr;
  void* base_pointer = nullptr;
};

#if defined(__x86_64__)

// Rounding, flushing to zero, and which exceptions trap.
struct float_control {
  void save() noexcept { asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87)); }
  // Comparing first would cost more, since it waits for the slow stmxcsr.
  void load() const noexcept { asm volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(sse), "m"(x87)); }

  std::uint32_t sse = 0;
  std::uint16_t x87 = 0;
};

// clang-format off
#if defined(__AVX512F__) || defined(__clang__)
#define WEFT_AVX512_REGISTERS                                                                    \
  "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",      \
  "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", \
  "k7",
#else
#define WEFT_AVX512_REGISTERS
#endif
#if defined(__APX_F__)
#define WEFT_APX_REGISTERS                                                                  \
  "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28", \
  "r29", "r30", "r31",
#else
#define WEFT_APX_REGISTERS
#endif

// Returns the parcel of whoever comes back to `from`.
[[gnu::always_inline]] inline void* swap_registers(registers* from, const registers* to,
                                                   void* parcel) noexcept {
  asm volatile(
      "leaq 1f(%%rip), %%rax\n\t"
      "movq %%rsp, 0(%0)\n\t"
      "movq %%rax, 8(%0)\n\t"
      "movq %%rbp, 16(%0)\n\t"
      "movq %%rbx, 24(%0)\n\t"
      "movq 24(%1), %%rbx\n\t"
      "movq 16(%1), %%rbp\n\t"
      "movq 0(%1), %%rsp\n\t"
      "jmpq *8(%1)\n"
      "1:\n\t"
#if defined(__CET__)
      "endbr64"
#endif
      : "+c"(from), "+d"(to), "+S"(parcel)
      :
      : "rax", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", WEFT_APX_REGISTERS
        "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", WEFT_AVX512_REGISTERS
        "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)", "cc", "memory");
  return parcel;
}
// clang-format on

#undef WEFT_AVX512_REGISTERS
#undef WEFT_APX_REGISTERS

#elif defined(__aarch64__)

struct float_control {
  void save() noexcept { asm volatile("mrs %0, fpcr" : "=r"(fpcr)); }
  void load() const noexcept {
    float_control present;
    present.save();
    if (present.fpcr != fpcr) [[unlikely]] {
      asm volatile("msr fpcr, %0" : : "r"(fpcr));
    }
  }

  std::uint64_t fpcr = 0;
};

// clang-format off
#if defined(__ARM_FEATURE_SVE)
#define WEFT_SVE_REGISTERS                                                                      \
  "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9", "p10", "p11", "p12", "p13", "p14", \
  "p15",
#else
#define WEFT_SVE_REGISTERS
#endif

[[gnu::always_inline]] inline void* swap_registers(registers* from, const registers* to,
                                                   void* parcel) noexcept {
  register registers* x0 asm("x0") = from;
  register const registers* x1 asm("x1") = to;
  register void* x2 asm("x2") = parcel;
  asm volatile(
      "mov x3, sp\n\t"
      "adr x4, 1f\n\t"
      "stp x3, x4, [x0]\n\t"
      "stp x29, x19, [x0, #16]\n\t"
      "ldp x3, x4, [x1]\n\t"
      "ldp x29, x19, [x1, #16]\n\t"
      "mov sp, x3\n\t"
      "br x4\n"
      "1:\n\t"
      "hint #36"  // bti j
      : "+r"(x0), "+r"(x1), "+r"(x2)
      :
      : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
        "x17", "x18", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",
        "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",
        "v27", "v28", "v29", "v30", "v31", WEFT_SVE_REGISTERS "cc", "memory");
  return x2;
}
// clang-format on

#undef WEFT_SVE_REGISTERS

#else
#error "weft switches stacks on x86-64 and AArch64 only."
#endif

extern "C" {

// Where a new context resumes. It enters the function in `base_pointer`, with the argument in
// `frame_pointer`, as the outermost frame of the stack.
void weft_context_entry();

// Calls function(argument) on this stack, but an unwinder finds that `paused` made the call.
void weft_call_as_if_from(const registers* paused, void (*function)(void*), void* argument);
}

}  // namespace weft::detail
