// weft_raise(record): throws a failure from the caller, by landing.h if it can and else by the unwinder.
// As entry.S, it claims no shadow stack.

        .text
        .globl  weft_raise
        .type   weft_raise, %function
        .hidden weft_begin_raise
        .hidden weft_raise_by_unwinder
        .p2align 4
weft_raise:
        .cfi_startproc

#if defined(__x86_64__)

        endbr64
        movq    %rsp, %rsi              // the return address, which may become the landing pad
        pushq   %rdi
        .cfi_adjust_cfa_offset 8
        callq   weft_begin_raise
        popq    %rdi
        .cfi_adjust_cfa_offset -8
        testq   %rax, %rax
        jz      weft_raise_by_unwinder
        retq

#elif defined(__aarch64__)

        hint    #34                     // bti c
        stp     x0, x30, [sp, #-16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x30, -8
        add     x1, sp, #8              // the return address, which may become the landing pad
        bl      weft_begin_raise
        ldp     x2, x30, [sp], #16
        .cfi_def_cfa_offset 0
        .cfi_restore x30
        cbz     x0, 1f
        ret
1:      mov     x0, x2
        b       weft_raise_by_unwinder

#endif

        .cfi_endproc
        .size   weft_raise, . - weft_raise

        .section .note.GNU-stack, "", %progbits
