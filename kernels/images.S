/* Embeds each fatbin as image_<name>. One that the toolkit could not make is empty, and reads as 0. */

    .macro embed name
    .global image_\name
    .hidden image_\name
    .balign 16
image_\name:
    .incbin "\name\().fatbin"
    .long 0
    .endm

    .section .rodata
    .irp name, IMAGE_NAMES
    embed \name
    .endr

    .section .note.GNU-stack, "", %progbits
