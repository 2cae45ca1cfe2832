// Haloes: the centre of each friends-of-friends group, and the overdense spheres around it.
#pragma once

#include <algorithm>
#include <array>
#include <numbers>

#include "analysis/friends_of_friends.hpp"
#include "cpu/backend.hpp"

namespace manticore::analysis {

struct HaloSettings {
  float box, link;
  Index fewest;
  std::array<double, 2> densities;  // particles for each unit of volume, the lower first
};

struct Halo {
  Vec3<float> centre, velocity;  // the mean velocity is that of the wider sphere
  Index members;
  std::array<Index, 2> enclosed;
};

// The member with the lowest potential, softened by half the linking length.
inline Vec3<float> deepest_member(const Cells<float>& cells, const std::vector<Index>& members,
                                  float link) {
  using Lanes = cpu::Simd<float>;
  constexpr Index kMostSources = 4096;  // so that time grows only as the group's size
  const Index count = std::ssize(members), stride = (count - 1) / kMostSources + 1;
  std::vector<Vec3<float>> near(count);
  for (Index i = 0; i < count; ++i) {
    near[i] = cells.position[members[i]] - cells.position[members[0]];
    for (float& x : near[i].component) x -= cells.box * std::nearbyint(x / cells.box);
  }
  std::pair<float, Index> deepest{0, 0};
  for (Index first = 0; first < count; first += Lanes::kWidth) {
    const auto member = [&](int lane) { return std::min(first + lane, count - 1); };
    Lanes::Value here[3], depth{};
    for (int axis = 0; axis < 3; ++axis) {
      here[axis] = Lanes::gather([&](int lane) { return near[member(lane)][axis]; });
    }
    for (Index i = 0; i < count; i += stride) {
      const Vec3<Lanes::Value> apart{here[0] - near[i][0], here[1] - near[i][1],
                                     here[2] - near[i][2]};
      depth += 1.0f / Lanes::root(apart.dot(apart) + link * link / 4);
    }
    for (int lane = 0; lane < Lanes::kWidth; ++lane) {
      deepest = std::max(deepest, {float(depth[lane]), member(lane)});
    }
  }
  return cells.position[members[deepest.second]];
}

using Neighbours = std::vector<std::pair<float, Index>>;  // by rising squared distance

// How many particles come before the first that brings the mean density within it below `density`.
// The innermost few are too noisy to test, so a sphere that has no more than them is empty.
inline Index enclosed(const Neighbours& neighbours, double density) {
  constexpr Index kUntested = 9;
  Index count = kUntested;
  while (count < std::ssize(neighbours)) {
    const double squared = neighbours[count].first;
    if (count + 1 < density * 4 / 3 * std::numbers::pi * squared * std::sqrt(squared)) break;
    ++count;
  }
  return count > kUntested ? count : 0;
}

template <class VelocityOf>
Halo measure_halo(const Cells<float>& cells, const std::vector<Index>& members,
                  const VelocityOf& velocity_of, const HaloSettings& settings) {
  Halo halo{deepest_member(cells, members, settings.link), {}, std::ssize(members), {}};
  const auto holding = [&](Index count) {
    return float(std::cbrt(count / (settings.densities[0] * 4 / 3 * std::numbers::pi)));
  };
  Neighbours neighbours;
  // No particle beyond holding(count + 1) can be next, so a search that wide is complete.
  for (float radius = 0;
       radius < std::min(holding(std::max<Index>(halo.enclosed[0], 10) + 1), settings.box / 2);) {
    radius = std::min(std::max(1.3f * radius, holding(halo.members + 10)), settings.box / 2);
    neighbours.clear();
    for_each_within(cells, halo.centre, radius, 0,
                    [&](Index i, float squared) { neighbours.emplace_back(squared, i); });
    std::sort(neighbours.begin(), neighbours.end());
    for (int i = 0; i < 2; ++i) halo.enclosed[i] = enclosed(neighbours, settings.densities[i]);
  }
  for (int axis = 0; axis < 3 && halo.enclosed[0]; ++axis) {
    double sum = 0;
    for (Index i = 0; i < halo.enclosed[0]; ++i) sum += velocity_of(neighbours[i].second)[axis];
    halo.velocity[axis] = float(sum / halo.enclosed[0]);
  }
  return halo;
}

// Positions run from 0 to the box's side. Both arrays have shape (3, count).
inline std::vector<Halo> find_haloes(const float* position, const float* velocity, Index count,
                                     const HaloSettings& settings) {
  cpu::Backend<float> backend;
  CellList list(backend, count, settings.box,
                std::max<double>(settings.box / std::cbrt(count), 2 * settings.link));
  const cpu::Buffer<Vec3<float>> buffer(count);
  Vec3<float>* vectors = buffer.data();
  const auto vector = [count](const float* rows, Index i) {
    return Vec3<float>{rows[i], rows[count + i], rows[2 * count + i]};
  };
  backend.for_each(count, [=](Index i) { vectors[i] = vector(position, i); });
  const Cells<float> cells = list.sort(vectors);
  const auto velocity_of = [&](Index sorted) { return vector(velocity, list.origins()[sorted]); };

  const auto groups = friends_of_friends(cells, settings.link, settings.fewest);
  std::vector<Halo> haloes(groups.size());
  cpu::parallel_for(std::ssize(groups), [&](Index i) {
    haloes[i] = measure_halo(cells, groups[i], velocity_of, settings);
  });
  return haloes;
}

}  // namespace manticore::analysis
