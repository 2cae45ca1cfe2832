// Times the device's work by kind, for benchmarks. It does nothing until it is started.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include "errors.cuh"

namespace manticore::gpu {

class KernelClock {
 public:
  // For each kind's mangled name, its launches and seconds.
  using Totals = std::map<std::string, std::pair<int, double>>;

  void start() {
    const std::lock_guard lock(mutex_);
    running_ = true;
  }

  template <class Kind, class Work>
  void time(const Work& work) {
    const std::lock_guard lock(mutex_);
    if (!running_) return work();
    const cudaEvent_t start = mark();
    work();
    spans_.push_back({typeid(Kind).name(), start, mark()});
  }

  Totals stop() {
    const std::lock_guard lock(mutex_);
    running_ = false;
    check(cudaDeviceSynchronize());
    Totals totals;
    for (const auto& [kind, start, end] : std::exchange(spans_, {})) {
      float milliseconds;
      check(cudaEventElapsedTime(&milliseconds, start, end));
      totals[kind].first += 1;
      totals[kind].second += 1e-3 * milliseconds;
      cudaEventDestroy(start);
      cudaEventDestroy(end);
    }
    return totals;
  }

 private:
  struct Span {
    const char* kind;
    cudaEvent_t start, end;
  };

  static cudaEvent_t mark() {
    cudaEvent_t event;
    check(cudaEventCreate(&event));
    check(cudaEventRecord(event));
    return event;
  }

  std::mutex mutex_;
  bool running_ = false;
  std::vector<Span> spans_;
};

inline KernelClock kernel_clock;

}  // namespace manticore::gpu
