// Groups of particles that are joined by chains of close pairs, in a periodic box.
#pragma once

#include <atomic>
#include <cmath>
#include <vector>

#include "core/cell_list.hpp"
#include "cpu/threads.hpp"

namespace manticore::analysis {

// Calls visit(index, squared distance) for the sorted particles from `least` on that lie within
// `radius` of a point. The radius is at most half the box.
template <class Visit>
void for_each_within(const Cells<float>& cells, Vec3<float> point, float radius, Index least,
                     Visit visit) {
  const auto corner = [&](float side) {
    const auto cell = [&](int axis) {
      return int(std::floor((point[axis] + side * radius) * cells.per_length));
    };
    return Node{cell(0), cell(1), cell(2)};
  };
  cells.for_each_run(corner(-1), corner(1), [&](Index first, Index end, Vec3<float> shift) {
    const Vec3<float> here = point - shift;
    for (Index i = std::max(first, least); i < end; ++i) {
      const Vec3<float> apart = cells.position[i] - here;
      if (apart.dot(apart) <= radius * radius) visit(i, apart.dot(apart));
    }
  });
}

// Sets that any number of threads may join. A set's root is its least member.
class DisjointSets {
 public:
  explicit DisjointSets(Index count) : parent_(count) {
    for (Index i = 0; i < count; ++i) parent_[i].store(i, kOrder);
  }

  Index root(Index i) {
    for (Index above; (above = parent_[i].load(kOrder)) != i;) {
      const Index further = parent_[above].load(kOrder);
      if (further != above) parent_[i].store(further, kOrder);
      i = further;
    }
    return i;
  }

  void join(Index a, Index b) {
    while ((a = root(a)) != (b = root(b))) {
      if (a < b) std::swap(a, b);
      if (Index expected = a; parent_[a].compare_exchange_weak(expected, b, kOrder)) return;
    }
  }

 private:
  static constexpr auto kOrder = std::memory_order_relaxed;

  std::vector<std::atomic<Index>> parent_;
};

// The sorted indices in each group that has at least `fewest`.
inline std::vector<std::vector<Index>> friends_of_friends(const Cells<float>& cells, float link,
                                                          Index fewest) {
  const Index n = cells.n, count = cells.start[n * n * n];
  DisjointSets sets(count);
  cpu::parallel_for(n * n, [&](Index column) {
    for (Index i = cells.start[column * n]; i < cells.start[(column + 1) * n]; ++i) {
      for_each_within(cells, cells.position[i], link, i + 1,
                      [&](Index j, float) { sets.join(i, j); });
    }
  });

  std::vector<Index> label(count);  // of a root: first its group's size, and then its number
  for (Index i = 0; i < count; ++i) ++label[sets.root(i)];
  std::vector<std::vector<Index>> groups;
  for (Index i = 0; i < count; ++i) {
    const Index root = sets.root(i);
    if (root == i) {
      const bool kept = label[i] >= fewest;
      if (kept) groups.emplace_back().reserve(label[i]);
      label[i] = kept ? std::ssize(groups) - 1 : -1;
    }
    if (label[root] >= 0) groups[label[root]].push_back(i);
  }
  return groups;
}

}  // namespace manticore::analysis
