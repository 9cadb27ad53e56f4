/* Types that libtcshim adds to cuBLAS. Cast them to cudaDataType and cublasComputeType_t. */
#ifndef TCSHIM_H
#define TCSHIM_H

/* One bit an element: element e is bit e % 8 of byte e / 8. Sizes, leading dimensions and strides
 * count bits. */
#define TCSHIM_R_1U 63

/* For two TCSHIM_R_1U inputs, with INT32 scalars and output: each sum over k counts the positions
 * where the two bits differ (XOR) or are both set (AND). */
#define TCSHIM_COMPUTE_XOR_POPC 126
#define TCSHIM_COMPUTE_AND_POPC 127

#endif
