// Every call into CUDA and cuFFT. All work goes on the default stream, which CuPy also uses.
#pragma once

#include <cuda_runtime.h>
#include <cufft.h>

#include <new>
#include <stdexcept>
#include <string>

#include "core/mesh.hpp"
#include "fft_shape.hpp"
#include "fixed_point.hpp"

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

inline constexpr int kThreads = 256;

template <class Body>
__global__ void __launch_bounds__(kThreads) over_items(Index count, Body body) {
  const Index i = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (i < count) body(i);
}

// A warp runs along z, where memory is contiguous.
template <class Body>
__global__ void __launch_bounds__(kThreads) over_nodes(Node extent, Body body) {
  const Node node{int(blockIdx.z * blockDim.z + threadIdx.z),
                  int(blockIdx.y * blockDim.y + threadIdx.y),
                  int(blockIdx.x * blockDim.x + threadIdx.x)};
  if (node.x < extent.x && node.y < extent.y && node.z < extent.z) body(node);
}

struct CudaRuntime {
  static constexpr const char* kArrayInterface = "__cuda_array_interface__";

  static void* allocate(Index bytes) {
    void* memory;
    check(cudaMalloc(&memory, bytes));
    return memory;
  }
  static void release(void* memory) { cudaFree(memory); }
  static void clear(void* memory, Index bytes) { check(cudaMemsetAsync(memory, 0, bytes)); }
  static void synchronise() { check(cudaDeviceSynchronize()); }
  static void upload(void* to, const void* from, Index bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice));
  }
  static void download(void* to, const void* from, Index bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost));
  }

  template <class Body>
  static void launch(Index count, const Body& body) {
    if (count > 0) over_items<<<blocks(count, kThreads), kThreads>>>(count, body);
    check(cudaGetLastError());
  }
  template <class Body>
  static void launch(Node extent, const Body& body) {
    const dim3 block(32, 4, 2);
    const dim3 grid(blocks(extent.z, block.x), blocks(extent.y, block.y),
                    blocks(extent.x, block.z));
    over_nodes<<<grid, block>>>(extent, body);
    check(cudaGetLastError());
  }

  __device__ static Word atomic_add(Word* to, Word value) { return atomicAdd(to, value); }
  __device__ static void atomic_max(Word* to, Word value) { atomicMax(to, value); }

  template <class T>
  class FftPlan {
    static constexpr bool kSingle = sizeof(T) == 4;

   public:
    explicit FftPlan(FftShape shape) : forward_(shape.forward), is_real_(shape.rank > 1) {
      const cufftType type = !is_real_  ? (kSingle ? CUFFT_C2C : CUFFT_Z2Z)
                             : forward_ ? (kSingle ? CUFFT_R2C : CUFFT_D2Z)
                                        : (kSingle ? CUFFT_C2R : CUFFT_Z2D);
      check(cufftSetAutoAllocation(handle_.value, 0));
      check(cufftMakePlanMany64(handle_.value, shape.rank, shape.extents.data(),
                                shape.in.embed.data(), shape.in.stride, shape.in.distance,
                                shape.out.embed.data(), shape.out.stride, shape.out.distance, type,
                                shape.batch, &work_bytes_));
    }

    Index work_bytes() const { return Index(work_bytes_); }

    void execute(T* data, void* work) const {
      const cufftHandle plan = handle_.value;
      const int direction = forward_ ? CUFFT_FORWARD : CUFFT_INVERSE;
      check(cufftSetWorkArea(plan, work));
      if constexpr (kSingle) {
        auto* modes = reinterpret_cast<cufftComplex*>(data);
        check(!is_real_  ? cufftExecC2C(plan, modes, modes, direction)
              : forward_ ? cufftExecR2C(plan, data, modes)
                         : cufftExecC2R(plan, modes, data));
      } else {
        auto* modes = reinterpret_cast<cufftDoubleComplex*>(data);
        check(!is_real_  ? cufftExecZ2Z(plan, modes, modes, direction)
              : forward_ ? cufftExecD2Z(plan, data, modes)
                         : cufftExecZ2D(plan, modes, data));
      }
    }

   private:
    struct Handle {
      Handle() { check(cufftCreate(&value)); }
      Handle(const Handle&) = delete;
      ~Handle() { cufftDestroy(value); }
      cufftHandle value;
    };

    Handle handle_;
    bool forward_, is_real_;
    size_t work_bytes_ = 0;
  };

 private:
  static unsigned blocks(Index count, Index size) { return unsigned((count + size - 1) / size); }
};

}  // namespace manticore::gpu
