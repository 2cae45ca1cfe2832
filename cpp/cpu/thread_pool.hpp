// The threads of a build without OpenMP, such as Apple's Clang makes.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <thread>

#include "core/portability.hpp"

namespace manticore::cpu {

class ThreadPool {
 public:
  // Does the tasks from its first argument up to its second.
  using Work = std::function<void(Index, Index)>;

  // It is never destroyed, so that the process can exit while its threads sleep.
  static ThreadPool& shared() {
    static std::once_flag made;
    std::call_once(made, [] {
      shared_ = new ThreadPool(default_size());
      // A forked child has none of the threads, so it begins again.
      pthread_atfork(nullptr, nullptr, [] { shared_ = new ThreadPool(shared_->size()); });
    });
    return *shared_;
  }

  static int thread_index() { return thread_index_; }
  int size() const { return size_; }
  void resize(int size) { size_ = std::max(size, 1); }

  // The caller works too, and alone if the pool is busy with another loop.
  void run(Index tasks, const Work& work) {
    Loop loop{work, tasks, int(std::min<Index>(size(), tasks))};
    std::unique_lock lock(mutex_);
    if (loop.threads <= 1 || busy_) {
      lock.unlock();
      return work(0, tasks);
    }
    for (; started_ < loop.threads; ++started_) {
      std::thread(&ThreadPool::serve, this, started_).detach();
    }
    busy_ = true;
    open_ = &loop;
    lock.unlock();
    opened_.notify_all();
    loop.take_part();
    lock.lock();
    open_ = nullptr;
    left_.wait(lock, [&] { return loop.helpers == 0; });
    busy_ = false;
  }

 private:
  struct Loop {
    const Work& work;
    Index tasks;
    int threads, helpers = 0;
    std::atomic<Index> next = 0;

    // Shares shrink towards the end, as in OpenMP's guided schedule.
    void take_part() noexcept {
      for (Index first = next; first < tasks;) {
        const Index end = first + std::max<Index>((tasks - first) / (2 * threads), 1);
        if (!next.compare_exchange_weak(first, end)) continue;
        work(first, end);
        first = next;
      }
    }
  };

  explicit ThreadPool(int size) : size_(size) {}

  static int default_size() {
    const char* asked = std::getenv("OMP_NUM_THREADS");
    if (asked && std::atoi(asked) > 0) return std::atoi(asked);
#ifdef __linux__
    if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
    return std::max(int(std::thread::hardware_concurrency()), 1);
  }

  void serve(int index) {
    thread_index_ = index;
    std::unique_lock lock(mutex_);
    while (true) {
      opened_.wait(lock,
                   [&] { return open_ && index < open_->threads && open_->next < open_->tasks; });
      Loop& loop = *open_;
      ++loop.helpers;
      lock.unlock();
      loop.take_part();
      lock.lock();
      if (--loop.helpers == 0) left_.notify_one();
    }
  }

  static inline ThreadPool* shared_ = nullptr;
  static inline thread_local int thread_index_ = 0;
  std::atomic<int> size_;
  std::mutex mutex_;  // guards all below, and each loop's helpers
  std::condition_variable opened_, left_;
  Loop* open_ = nullptr;
  bool busy_ = false;
  int started_ = 1;  // counting the caller
};

}  // namespace manticore::cpu
