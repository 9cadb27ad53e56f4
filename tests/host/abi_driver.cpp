/* Holds shim/driver.h to cuda.h. It passes by compiling. */

/* With this, cuda.h declares every version of a call under the name that the driver exports. */
#define __CUDA_API_VERSION_INTERNAL
#define __CUDA_API_VERSION_INTERNAL_ODR
#include <cuda.h>

#define _Alignas alignas
#include "../../shim/driver.h"
#include "abi.h"

#include <string_view>

SAME_VALUE(DRIVER_SUCCESS, CUDA_SUCCESS);
SAME_VALUE(DRIVER_INVALID_IMAGE, CUDA_ERROR_INVALID_IMAGE);
SAME_VALUE(DRIVER_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
SAME_VALUE(DRIVER_INVALID_PTX, CUDA_ERROR_INVALID_PTX);
SAME_VALUE(DRIVER_UNSUPPORTED_PTX_VERSION, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
SAME_VALUE(DRIVER_POINTER_BUFFER_ID, CU_POINTER_ATTRIBUTE_BUFFER_ID);
SAME_VALUE(DRIVER_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(DRIVER_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME_VALUE(DRIVER_ATTRIBUTE_SM_COUNT, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(DRIVER_ATTRIBUTE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(DRIVER_ATTRIBUTE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(DRIVER_NO_BINARY_FOR_GPU, CUDA_ERROR_NO_BINARY_FOR_GPU);
SAME_VALUE(DRIVER_FUNCTION_DYNAMIC_SHARED_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME_VALUE(DRIVER_CAPTURE_STATUS_NONE, CU_STREAM_CAPTURE_STATUS_NONE);
SAME_VALUE(DRIVER_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_VALUE(DRIVER_ALLOCATION_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED);
SAME_VALUE(DRIVER_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME_VALUE(DRIVER_MEMORY_UNIFIED, CU_MEMORYTYPE_UNIFIED);
SAME_VALUE(DRIVER_POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME_VALUE(DRIVER_USER_OBJECT_NO_DESTRUCTOR_SYNC, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
SAME_VALUE(DRIVER_GRAPH_USER_OBJECT_MOVE, CU_GRAPH_USER_OBJECT_MOVE);
SAME_VALUE(DRIVER_LAUNCH_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
SAME_VALUE(DRIVER_LAUNCH_PROGRAMMATIC_SERIALIZATION,
           CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME_VALUE(DRIVER_TENSOR_MAP_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME_VALUE(DRIVER_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_SWIZZLE_128B);
SAME_VALUE(DRIVER_TENSOR_MAP_L2_PROMOTION_256B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);

SAME_TYPE(driver_pool_properties, CUmemPoolProps);
SAME_FIELD(driver_pool_properties, allocation_type, CUmemPoolProps, allocType);
SAME_FIELD(driver_pool_properties, handle_types, CUmemPoolProps, handleTypes);
SAME_FIELD(driver_pool_properties, location_type, CUmemPoolProps, location.type);
SAME_FIELD(driver_pool_properties, location_id, CUmemPoolProps, location.id);
SAME_FIELD(driver_pool_properties, win32_security_attributes, CUmemPoolProps,
           win32SecurityAttributes);
SAME_FIELD(driver_pool_properties, max_size, CUmemPoolProps, maxSize);

SAME_TYPE(driver_launch_attribute, CUlaunchAttribute);
SAME_FIELD(driver_launch_attribute, id, CUlaunchAttribute, id);
SAME_FIELD(driver_launch_attribute, value[0], CUlaunchAttribute,
           value.programmaticStreamSerializationAllowed);
SAME_FIELD(driver_launch_attribute, value[0], CUlaunchAttribute, value.clusterDim.x);
SAME_FIELD(driver_launch_attribute, value[2], CUlaunchAttribute, value.clusterDim.z);

SAME_TYPE(driver_launch, CUlaunchConfig);
SAME_FIELD(driver_launch, grid, CUlaunchConfig, gridDimX);
SAME_FIELD(driver_launch, block, CUlaunchConfig, blockDimX);
SAME_FIELD(driver_launch, shared_bytes, CUlaunchConfig, sharedMemBytes);
SAME_FIELD(driver_launch, stream, CUlaunchConfig, hStream);
SAME_FIELD(driver_launch, attributes, CUlaunchConfig, attrs);
SAME_FIELD(driver_launch, attribute_count, CUlaunchConfig, numAttrs);

SAME_VALUE(DRIVER_MEMORY_UNIFIED, CU_MEMORYTYPE_UNIFIED);
SAME_TYPE(driver_copy, CUDA_MEMCPY3D);
SAME_FIELD(driver_copy, from.memory_type, CUDA_MEMCPY3D, srcMemoryType);
SAME_FIELD(driver_copy, from.address, CUDA_MEMCPY3D, srcDevice);
SAME_FIELD(driver_copy, from.pitch, CUDA_MEMCPY3D, srcPitch);
SAME_FIELD(driver_copy, from.height, CUDA_MEMCPY3D, srcHeight);
SAME_FIELD(driver_copy, to.address, CUDA_MEMCPY3D, dstDevice);
SAME_FIELD(driver_copy, width, CUDA_MEMCPY3D, WidthInBytes);

SAME_TYPE(driver_copy, CUDA_MEMCPY3D);
SAME_FIELD(driver_copy, from.x, CUDA_MEMCPY3D, srcXInBytes);
SAME_FIELD(driver_copy, from.y, CUDA_MEMCPY3D, srcY);
SAME_FIELD(driver_copy, from.z, CUDA_MEMCPY3D, srcZ);
SAME_FIELD(driver_copy, from.level, CUDA_MEMCPY3D, srcLOD);
SAME_FIELD(driver_copy, from.memory_type, CUDA_MEMCPY3D, srcMemoryType);
SAME_FIELD(driver_copy, from.host, CUDA_MEMCPY3D, srcHost);
SAME_FIELD(driver_copy, from.address, CUDA_MEMCPY3D, srcDevice);
SAME_FIELD(driver_copy, from.array, CUDA_MEMCPY3D, srcArray);
SAME_FIELD(driver_copy, from.pitch, CUDA_MEMCPY3D, srcPitch);
SAME_FIELD(driver_copy, from.height, CUDA_MEMCPY3D, srcHeight);
SAME_FIELD(driver_copy, to, CUDA_MEMCPY3D, dstXInBytes);
SAME_FIELD(driver_copy, width, CUDA_MEMCPY3D, WidthInBytes);
SAME_FIELD(driver_copy, height, CUDA_MEMCPY3D, Height);
SAME_FIELD(driver_copy, depth, CUDA_MEMCPY3D, Depth);

/* If cuda.h renamed a call, we would compare with one version and look up another. */
#define EXPANDED(name) #name
#define X(name, parameters)                                                                        \
    static_assert(std::string_view(#name) == EXPANDED(name));                                      \
    static_assert(same_type<int(*) parameters, decltype(&name)>, #name);
FOR_EACH_REQUIRED_DRIVER_CALL(X)
FOR_EACH_OPTIONAL_DRIVER_CALL(X)

/* The comparison can fail. */
static_assert(!same_type<int (*)(void **, unsigned), decltype(&cuMemAlloc_v2)>);
static_assert(!same_type<int (*)(int *, size_t), decltype(&cuMemAlloc_v2)>);
