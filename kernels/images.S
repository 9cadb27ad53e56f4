/* Embeds the fatbin of each kernel source as image_<source>. */

    .macro embed symbol, file
    .global \symbol
    .hidden \symbol
    .balign 16
\symbol:
    .incbin "\file"
    .endm

    .section .rodata
    embed image_wgmma, wgmma.fatbin
    .irp source, pack, skinny, finish, reductions, mma
    embed image_\source, \source\().fatbin
#ifdef TCSHIM_TESTING
    embed image_sm86_\source, \source\()-sm86.fatbin
#endif
    .endr

    .section .note.GNU-stack, "", %progbits
