// A minimal test registry: TEST(name) { ... CHECK(condition); }
#pragma once

#include <cstdio>
#include <random>
#include <vector>

#include "cpu/backend.hpp"

namespace manticore::tests {

struct Test {
  const char* name;
  void (*run)();
};

inline std::vector<Test> registry;
inline int failed_checks = 0;

template <class T>
std::vector<T> random_values(Index count, int seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<T> uniform(-1, 1);
  std::vector<T> values(count);
  for (T& value : values) value = uniform(generator);
  return values;
}

}  // namespace manticore::tests

#define TEST(name)                                                            \
  static void name();                                                         \
  static const bool name##_added = (registry.push_back({#name, name}), true); \
  static void name()

#define CHECK(condition)                                          \
  do {                                                            \
    if (!(condition) && ++failed_checks < 20)                     \
      std::printf("%s:%d: %s\n", __FILE__, __LINE__, #condition); \
  } while (false)
