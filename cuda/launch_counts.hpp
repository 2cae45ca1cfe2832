// How often each compiled kernel has been launched, so that tests can find those they miss.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <typeinfo>

namespace manticore::gpu {

// One for each runtime. Every kernel is listed from the start, under its mangled name.
template <class Runtime>
class LaunchCounts {
 public:
  template <class Kernel>
  static void add() {
    ++*counter<Kernel>;
  }
  static std::map<std::string, long> all() { return {counters().begin(), counters().end()}; }

 private:
  static std::map<std::string, std::atomic<long>>& counters() {
    static std::map<std::string, std::atomic<long>> by_name;
    return by_name;
  }
  template <class Kernel>
  static inline std::atomic<long>* const counter = &counters()[typeid(Kernel).name()];
};

}  // namespace manticore::gpu
