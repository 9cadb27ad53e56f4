/* dlsym(). The real one takes the meaning of RTLD_NEXT and RTLD_DEFAULT from its return address, so
 * a lookup that bind_dlsym() does not answer must reach it by a jump, which C cannot promise. */

    .text
    .globl  dlsym
    .type   dlsym, %function
    .p2align 4
dlsym:
    .cfi_startproc
#if defined(__x86_64__)
    mov     (%rsp), %rdx
    sub     $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov     %rdi, (%rsp)
    mov     %rsi, 8(%rsp)
    call    bind_dlsym
    mov     (%rsp), %rdi
    mov     8(%rsp), %rsi
    add     $24, %rsp
    .cfi_adjust_cfa_offset -24
    test    %rax, %rax
    jnz     1f
    jmp     *%rdx
1:  ret
#elif defined(__aarch64__)
    stp     x29, x30, [sp, #-32]!
    .cfi_adjust_cfa_offset 32
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    stp     x0, x1, [sp, #16]
    mov     x2, x30
    bl      bind_dlsym
    mov     x17, x0
    mov     x16, x1
    ldp     x0, x1, [sp, #16]
    ldp     x29, x30, [sp], #32
    .cfi_adjust_cfa_offset -32
    .cfi_restore x29
    .cfi_restore x30
    cbnz    x17, 1f
    br      x16
1:  mov     x0, x17
    ret
#else
#error "the dlsym hook exists for x86-64 and aarch64 only"
#endif
    .cfi_endproc
    .size   dlsym, . - dlsym

    .section .note.GNU-stack, "", %progbits
