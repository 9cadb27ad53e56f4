# Compiles each kernel source to a fatbin, and embeds the fatbins in one object for each library.
KERNEL_OBJECT :=
TEST_KERNEL_OBJECT :=
