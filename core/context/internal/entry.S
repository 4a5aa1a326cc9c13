// The two routines that need unwind tables of their own. registers.h declares them.
//
// This object has no .note.gnu.property, on purpose. weft does not switch shadow stacks (x86 CET,
// AArch64 GCS), and the linker drops a program's claim to support them if one object lacks it.

        .text
        .globl  weft_context_entry
        .type   weft_context_entry, %function
        .globl  weft_call_as_if_from
        .type   weft_call_as_if_from, %function

#if defined(__x86_64__)

        .p2align 4
weft_context_entry:
        .cfi_startproc
        .cfi_undefined rip              // backtraces end here
        endbr64
        movq    %rbp, %rdi
        xorl    %ebp, %ebp
        // No call: it would never return, and would leave the return predictor out of step.
        leaq    1f(%rip), %rax
        pushq   %rax
        jmpq    *%rbx
1:      ud2
        .cfi_endproc
        .size   weft_context_entry, . - weft_context_entry

        .p2align 4
weft_call_as_if_from:
        .cfi_startproc
        endbr64
        pushq   %rbx
        .cfi_adjust_cfa_offset 8
        pushq   %r12
        .cfi_adjust_cfa_offset 8
        pushq   %r13
        .cfi_adjust_cfa_offset 8
        movq    0(%rdi), %rbx
        movq    8(%rdi), %r12
        movq    16(%rdi), %r13
        movq    %rdx, %rdi
        .cfi_remember_state
        .cfi_def_cfa rbx, 0
        .cfi_register rip, r12
        .cfi_register rbp, r13
        callq   *%rsi
        .cfi_restore_state
        popq    %r13
        .cfi_adjust_cfa_offset -8
        popq    %r12
        .cfi_adjust_cfa_offset -8
        popq    %rbx
        .cfi_adjust_cfa_offset -8
        retq
        .cfi_endproc
        .size   weft_call_as_if_from, . - weft_call_as_if_from

#elif defined(__aarch64__)

        .p2align 4
weft_context_entry:
        .cfi_startproc
        .cfi_undefined x30              // backtraces end here
        hint    #36                     // bti j
        mov     x0, x29
        mov     x29, xzr
        // No call: it would never return, and would leave the return predictor out of step.
        adr     x30, 1f
        mov     x16, x19                // a function's landing pad accepts a branch through x16
        br      x16
1:      brk     #0
        .cfi_endproc
        .size   weft_context_entry, . - weft_context_entry

        .p2align 4
weft_call_as_if_from:
        .cfi_startproc
        hint    #34                     // bti c
        stp     x21, x30, [sp, #-32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x30, -24
        stp     x19, x20, [sp, #16]
        ldp     x19, x20, [x0]
        ldr     x21, [x0, #16]
        mov     x0, x2
        .cfi_remember_state
        .cfi_def_cfa x19, 0
        .cfi_register x30, x20
        .cfi_register x29, x21
        blr     x1
        .cfi_restore_state
        ldp     x19, x20, [sp, #16]
        ldp     x21, x30, [sp], #32
        .cfi_def_cfa_offset 0
        .cfi_restore x30
        ret
        .cfi_endproc
        .size   weft_call_as_if_from, . - weft_call_as_if_from

#endif

        .section .note.GNU-stack, "", %progbits
