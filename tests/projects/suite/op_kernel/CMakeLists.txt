set(folder nested)
npu_op_kernel_sources(kernels OP_TYPE Echo KERNEL_DIR ${folder} KERNEL_FILE kernels.cpp)  # (not a list
npu_op_kernel_options(kernels ALL OPTIONS -I${CMAKE_CURRENT_SOURCE_DIR})
npu_op_kernel_options(kernels Echo COMPUTE_UNIT Ascend910B OPTIONS "-DFROM_CMAKE=100")
npu_op_kernel_options(kernels Echo COMPUTE_UNIT Ascend310P OPTIONS -DFROM_CMAKE=200)
if(CMAKE_BUILD_TYPE STREQUAL Debug)
  add_ops_compile_options(ALL OPTIONS -DFROM_CMAKE=300)
endif()
