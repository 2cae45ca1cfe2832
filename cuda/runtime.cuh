// Every call into CUDA and cuFFT. All work goes on the default stream, which CuPy also uses.
#pragma once

#include <functional>

#include "core/mesh.hpp"
#include "errors.cuh"
#include "fft_shape.hpp"
#include "fixed_point.hpp"
#include "kernel_clock.cuh"
#include "launch_counts.hpp"

namespace manticore::gpu {

inline constexpr int kThreads = 256;

template <class Body>
__global__ void __launch_bounds__(kThreads) over_items(Index count, Body body) {
  const Index i = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (i < count) body(i);
}

// Blocks start in strips that are this many wide along y, and each strip advances along x. What
// neighbours along x share is then still in the L2 cache.
inline constexpr int kStrip = 8;

__device__ inline Node block_place() {
  return {int(blockIdx.y), int(blockIdx.z * kStrip + blockIdx.x % kStrip),
          int(blockIdx.x / kStrip)};
}

// A warp runs along z, where memory is contiguous.
template <class Body>
__global__ void __launch_bounds__(kThreads) over_nodes(Node extent, Body body) {
  const Node block = block_place();
  const Node node{int(block.x * blockDim.z + threadIdx.z), int(block.y * blockDim.y + threadIdx.y),
                  int(block.z * blockDim.x + threadIdx.x)};
  if (node.x < extent.x && node.y < extent.y && node.z < extent.z) body(node);
}

// Threads that share memory. They all finish one loop before any starts the next.
template <int Threads>
struct Block {
  Node place;

  template <class Body>
  __device__ void for_each(unsigned count, const Body& body) const {
#pragma unroll 1
    for (unsigned item = threadIdx.x; item < count; item += Threads) body(item);
    __syncthreads();
  }
};

template <class Work>
__global__ void __launch_bounds__(Work::kThreads, Work::kBlocksAtOnce)
    over_blocks(int rows, Work work) {
  extern __shared__ __align__(16) char shared[];
  const Block<Work::kThreads> block{block_place()};
  if (block.place.y < rows) work(block, *reinterpret_cast<typename Work::Shared*>(shared));
}

// Kinds of work for the clock, besides the kernels.
struct Clearing {};
struct CuFft {};

struct CudaRuntime {
  static constexpr const char* kArrayInterface = "__cuda_array_interface__";

  // Gives back memory that another library holds but does not use.
  static inline std::function<void()> reclaim = [] {};

  static void* allocate(Index bytes) {
    void* memory;
    if (cudaMalloc(&memory, bytes) == cudaSuccess) return memory;
    cudaGetLastError();
    reclaim();
    check(cudaMalloc(&memory, bytes));
    return memory;
  }
  static void release(void* memory) { cudaFree(memory); }
  static void clear(void* memory, Index bytes) {
    kernel_clock.time<Clearing>([&] { check(cudaMemsetAsync(memory, 0, bytes)); });
  }
  static void synchronise() { check(cudaDeviceSynchronize()); }
  static void upload(void* to, const void* from, Index bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice));
  }
  static void download(void* to, const void* from, Index bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost));
  }

  template <class Body>
  static void launch(Index count, const Body& body) {
    if (count <= 0) return;
    start<Body>([&] { over_items<<<blocks(count, kThreads), kThreads>>>(count, body); });
  }
  template <class Body>
  static void launch(Node extent, const Body& body) {
    const dim3 block(32, 4, 2);
    const dim3 grid = in_strips(
        {blocks(extent.x, block.z), blocks(extent.y, block.y), blocks(extent.z, block.x)});
    start<Body>([&] { over_nodes<<<grid, block>>>(extent, body); });
  }
  // Calls work(block, shared) for each of work.blocks().
  template <class Work>
  static void launch_blocks(const Work& work) {
    constexpr int kBytes = sizeof(typename Work::Shared);
    if (kBytes > 48 * 1024) {
      check(cudaFuncSetAttribute(over_blocks<Work>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 kBytes));
    }
    const Node count = work.blocks();
    start<Work>([&] { over_blocks<<<in_strips(count), Work::kThreads, kBytes>>>(count.y, work); });
  }

  template <class Integer>
  __device__ static Integer atomic_add(Integer* to, Integer value) {
    return atomicAdd(to, value);
  }
  __device__ static void atomic_max(Word* to, Word value) { atomicMax(to, value); }
  // Adds one to a counter, and returns what it held. A warp's threads share their atomics.
  __device__ static unsigned take_ticket(unsigned* counters, unsigned counter) {
    const unsigned active = __activemask(), peers = __match_any_sync(active, counter);
    const unsigned earlier = __popc(peers & ((1u << threadIdx.x % 32) - 1));
    const unsigned first = earlier ? 0 : atomicAdd(counters + counter, __popc(peers));
    return __shfl_sync(active, first, __ffs(peers) - 1) + earlier;
  }
  __device__ static int nearest_integer(float x) { return __float2int_rn(x); }
  __device__ static long long nearest_integer(double x) { return __double2ll_rn(x); }

  template <class T>
  class FftPlan {
    static constexpr bool kSingle = sizeof(T) == 4;

   public:
    explicit FftPlan(FftShape shape) : forward_(shape.forward), is_real_(shape.is_real) {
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
      kernel_clock.time<CuFft>([&] { transform(data, work); });
    }

   private:
    void transform(T* data, void* work) const {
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
  template <class Kernel, class Launch>
  static void start(const Launch& launch) {
    LaunchCounts<CudaRuntime>::add<Kernel>();
    kernel_clock.time<Kernel>(launch);
    check(cudaGetLastError());
  }
  static int blocks(Index count, Index size) { return int((count + size - 1) / size); }
  static dim3 in_strips(Node count) {
    return dim3(count.z * kStrip, count.x, blocks(count.y, kStrip));
  }
};

}  // namespace manticore::gpu
