"""Runs one GEMM through the public cuBLAS API and judges every byte that comes back.

case     what to multiply, in a few words
memory   the image of device memory that holds every operand between guard bands
gemm     a case laid out in that image, and the call that describes it
oracle   the range that each output element must lie in
worker   the preloaded process that makes the call
runner   the workers of each configuration, and the checks that tests call
"""
