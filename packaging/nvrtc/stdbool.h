/* NVRTC has no C library. C++ has bool already. */
