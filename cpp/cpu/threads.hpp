// OpenMP, or our own pool where the compiler has none.
#pragma once

#ifdef _OPENMP
#include <omp.h>
#else
#include "cpu/thread_pool.hpp"
#endif

#include <atomic>

#include "core/portability.hpp"

namespace manticore::cpu {

#ifdef _OPENMP
inline int thread_count() { return omp_get_max_threads(); }
inline int thread_index() { return omp_get_thread_num(); }
inline void set_thread_count(int count) { omp_set_num_threads(count); }
#else
inline int thread_count() { return ThreadPool::shared().size(); }
inline int thread_index() { return ThreadPool::thread_index(); }
inline void set_thread_count(int count) { ThreadPool::shared().resize(count); }
#endif

// Takes the body by value: a private copy cannot alias the arrays that it writes, so its members
// stay in registers.
template <class Body>
MC_FLATTEN void run_task(Body body, Index task) {
  body(task);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // completes any streaming stores
}

template <class Body>
void parallel_for(Index tasks, const Body& body) {
#ifdef _OPENMP
#pragma omp parallel for schedule(guided)
  for (Index task = 0; task < tasks; ++task) run_task(body, task);
#else
  ThreadPool::shared().run(tasks, [&](Index first, Index end) {
    for (Index task = first; task < end; ++task) run_task(body, task);
  });
#endif
}

}  // namespace manticore::cpu
