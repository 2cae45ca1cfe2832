// Stand-ins for the CUDA runtime and for cuFFT, with a Hopper card's limits on launches.
#include <cuda_runtime.h>
#include <cufft.h>

#include <cstdlib>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "../cpp/fftw_plan.hpp"
#include "driver.hpp"

namespace {

using Lock = std::lock_guard<std::recursive_mutex>;

struct Function {
  const Kernel* kernel;
  std::size_t most_shared = 48 * 1024;
};
struct Plan {
  manticore::gpu::FftShape shape;
  void* work;
};
// They are never freed, because Python may outlive them.
auto& functions = *new std::map<const void*, Function>;
auto& plans = *new std::map<cufftHandle, Plan>;

thread_local std::tuple<dim3, dim3, std::size_t> configuration;
thread_local cudaError_t last_error;

template <class T>
cufftResult transform(cufftHandle handle, void* data, bool forward) {
  const Lock lock(device_mutex);
  if (Register(data) % (2 * sizeof(T))) return CUFFT_INVALID_VALUE;
  Plan plan = plans.at(handle);
  plan.shape.forward = forward;
  const manticore::tests::FftwPlan<T> fftw(plan.shape);
  fftw.execute(static_cast<T*>(host_address(data, fftw.work_bytes())),
               host_address(plan.work, fftw.work_bytes()));
  return CUFFT_SUCCESS;
}

}  // namespace

extern "C" {

// The calls that nvcc itself writes.
void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, void*, void*,
                            void*, void*, int*) {
  const Kernel* kernel = kernels;
  while (kernel->name && std::string_view(kernel->name) != name) ++kernel;
  if (!kernel->name) fault("a kernel has no PTX");
  if (!functions.try_emplace(stub, kernel).second) fault("two kernels share a host stub");
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void*) {
  configuration = {grid, block, shared};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void*) {
  std::tie(*grid, *block, *shared) = configuration;
  return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = reinterpret_cast<cudaKernel_t>(&functions.at(stub));
  return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** parameters,
                               size_t shared, cudaStream_t) {
  const Lock lock(device_mutex);
  const Function& function = *reinterpret_cast<Function*>(kernel);
  if (!grid.x || !grid.y || !grid.z || std::max(grid.y, grid.z) > 65535 ||
      block.x * block.y * block.z > function.kernel->most_threads ||
      shared > function.most_shared) {
    return last_error = cudaErrorInvalidConfiguration;
  }
  run_grid(*function.kernel, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared,
           parameters);
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value > 227 * 1024) {
    return cudaErrorInvalidValue;
  }
  functions.at(stub).most_shared = value;
  return cudaSuccess;
}
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "an invalid call"; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  *pointer =
      lend(std::memset(std::aligned_alloc(256, bytes / 256 * 256 + 256), 0xff, bytes), bytes);
  return cudaSuccess;
}
cudaError_t cudaFree(void* pointer) {
  const Lock lock(device_mutex);
  void* on_host = host_address(pointer, 0);
  take_back(on_host);
  std::free(on_host);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t) {
  const Lock lock(device_mutex);
  std::memset(host_address(pointer, bytes), value, bytes);
  traffic.stored += bytes;
  return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const Lock lock(device_mutex);
  const bool up = kind == cudaMemcpyHostToDevice;
  std::memcpy(up ? host_address(to, bytes) : to, up ? from : host_address(from, bytes), bytes);
  return cudaSuccess;
}

// This machine has no clock, and no memory of its own to report.
cudaError_t cudaMemGetInfo(size_t*, size_t*) { return cudaErrorNotSupported; }
cudaError_t cudaEventCreate(cudaEvent_t*) { return cudaErrorNotSupported; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaErrorNotSupported; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaErrorNotSupported; }
cudaError_t cudaEventElapsedTime(float*, cudaEvent_t, cudaEvent_t) { return cudaErrorNotSupported; }

cufftResult cufftCreate(cufftHandle* handle) {
  const Lock lock(device_mutex);
  static cufftHandle last;
  plans[*handle = ++last];
  return CUFFT_SUCCESS;
}
cufftResult cufftDestroy(cufftHandle handle) {
  const Lock lock(device_mutex);
  plans.erase(handle);
  return CUFFT_SUCCESS;
}
cufftResult cufftSetAutoAllocation(cufftHandle, int) { return CUFFT_SUCCESS; }
cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  const Lock lock(device_mutex);
  plans.at(handle).work = work;
  return CUFFT_SUCCESS;
}
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* extents, long long* in,
                                long long in_stride, long long in_distance, long long* out,
                                long long out_stride, long long out_distance, cufftType type,
                                long long batch, size_t* work_bytes) {
  const Lock lock(device_mutex);
  auto& shape = plans.at(handle).shape;
  const bool is_real = type != CUFFT_C2C && type != CUFFT_Z2Z;
  shape = {rank,
           is_real,
           type == CUFFT_R2C || type == CUFFT_D2Z,
           batch,
           {},
           {{}, in_stride, in_distance},
           {{}, out_stride, out_distance}};
  std::copy_n(extents, rank, shape.extents.begin());
  std::copy_n(in, rank, shape.in.embed.begin());
  std::copy_n(out, rank, shape.out.embed.begin());
  const bool is_single = type == CUFFT_R2C || type == CUFFT_C2R || type == CUFFT_C2C;
  *work_bytes = manticore::tests::FftwPlan<float>(shape).work_bytes() * (is_single ? 1 : 2);
  return CUFFT_SUCCESS;
}
cufftResult cufftExecR2C(cufftHandle handle, cufftReal* data, cufftComplex*) {
  return transform<float>(handle, data, true);
}
cufftResult cufftExecC2R(cufftHandle handle, cufftComplex* data, cufftReal*) {
  return transform<float>(handle, data, false);
}
cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* data, cufftComplex*, int direction) {
  return transform<float>(handle, data, direction == CUFFT_FORWARD);
}
cufftResult cufftExecD2Z(cufftHandle handle, double* data, cufftDoubleComplex*) {
  return transform<double>(handle, data, true);
}
cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex* data, double*) {
  return transform<double>(handle, data, false);
}
cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* data, cufftDoubleComplex*,
                         int direction) {
  return transform<double>(handle, data, direction == CUFFT_FORWARD);
}

}  // extern "C"
