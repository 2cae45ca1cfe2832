// CUDA's and cuFFT's status codes, as exceptions.
#pragma once

#include <cuda_runtime.h>
#include <cufft.h>

#include <new>
#include <stdexcept>
#include <string>

namespace manticore::gpu {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

inline void check(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) throw std::bad_alloc();
  if (status != CUFFT_SUCCESS) throw std::runtime_error("cuFFT error " + std::to_string(status));
}

}  // namespace manticore::gpu
