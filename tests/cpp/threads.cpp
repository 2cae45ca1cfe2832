#include "cpu/threads.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <vector>

#include "check.hpp"

using namespace manticore;
using namespace manticore::tests;

namespace {

// Each task waits for all the others to begin.
bool run_at_once(int threads) {
  cpu::set_thread_count(threads);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  std::atomic<int> seen = 0;
  const int all = (1 << threads) - 1;
  cpu::parallel_for(threads, [&](Index) {
    seen |= 1 << cpu::thread_index();
    while (seen != all && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  });
  return seen == all;
}

}  // namespace

TEST(a_loop_uses_every_thread_even_after_a_fork) {
  for (int threads : {1, 5, 2}) CHECK(run_at_once(threads));
  if (fork() == 0) _exit(!run_at_once(3));
  int status = 1;
  wait(&status);
  CHECK(status == 0);
}

TEST(loops_from_several_callers_do_each_task_once) {
  cpu::set_thread_count(3);
  std::vector<int> done[2];
  const auto caller = [&](int own) {
    done[own].resize(200);
    for (Index tasks = 0; tasks <= 200; ++tasks) {
      cpu::parallel_for(tasks, [&](Index task) { ++done[own][task]; });
    }
  };
  std::thread other(caller, 1);
  caller(0);
  other.join();
  for (int task = 0; task < 200; ++task) {
    CHECK(done[0][task] == 200 - task && done[1][task] == 200 - task);
  }
}
