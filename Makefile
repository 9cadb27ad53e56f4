BUILD ?= build
NVCC ?= nvcc

.DEFAULT_GOAL := all
include kernels/kernels.mk
