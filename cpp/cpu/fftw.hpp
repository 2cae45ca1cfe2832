// One-dimensional complex FFTW transforms of contiguous lines, in either precision.
#pragma once

#include <fftw3.h>

#include <mutex>
#include <stdexcept>

#include "core/algebra.hpp"

namespace manticore::cpu {

// FFTW's planner is not thread-safe; executing a plan is.
inline std::mutex planner_mutex;

// FFTW vectorises short transforms across this many lines, so counts are rounded up to it.
inline constexpr int kLines = 4;

template <class T>
class LineTransform {
  static constexpr bool kSingle = sizeof(T) == 4;
  using Native = std::conditional_t<kSingle, fftwf_complex, fftw_complex>;

 public:
  // Plans are estimated, never measured: a measured plan, and so the rounding, varies between runs.
  LineTransform(int n, int stride, int sign) : at_once_(n > 64 ? 1 : kLines), stride_(stride) {
    // An estimating planner looks only at the arrays' alignment, and at whether they are the same.
    alignas(64) Native in[1], out[1];
    const std::lock_guard lock(planner_mutex);
    plan_ = pick(fftwf_plan_many_dft, fftw_plan_many_dft)(
        1, &n, at_once_, in, nullptr, 1, stride, out, nullptr, 1, stride, sign, FFTW_ESTIMATE);
    if (!plan_) throw std::runtime_error("FFTW could not plan a transform");
  }
  ~LineTransform() {
    const std::lock_guard lock(planner_mutex);
    pick(fftwf_destroy_plan, fftw_destroy_plan)(plan_);
  }
  LineTransform(const LineTransform&) = delete;
  LineTransform& operator=(const LineTransform&) = delete;

  // Calls meanwhile() once for each line, for work that can overlap with its transform.
  template <class Meanwhile>
  void operator()(Complex<T>* from, Complex<T>* to, int lines, Meanwhile& meanwhile) const {
    for (int line = 0; line < lines; line += at_once_) {
      for (int i = 0; i < at_once_; ++i) meanwhile();
      pick(fftwf_execute_dft, fftw_execute_dft)(plan_,
                                                reinterpret_cast<Native*>(from + line * stride_),
                                                reinterpret_cast<Native*>(to + line * stride_));
    }
  }

 private:
  static constexpr auto pick(auto single, auto twofold) {
    if constexpr (kSingle) {
      return single;
    } else {
      return twofold;
    }
  }

  int at_once_;
  Index stride_;
  std::conditional_t<kSingle, fftwf_plan, fftw_plan> plan_;
};

}  // namespace manticore::cpu
