// Gravity in two parts. The mesh gives the pull of particles spread into balls of radius `reach`,
// with density (1 - r^2 / reach^2)^2. Pairs give the rest, which vanishes beyond that radius.
#pragma once

#include <cmath>
#include <numbers>

#include "core/cell_list.hpp"

namespace manticore {

// The ball's Fourier transform, 105 j3(x) / x^3, at x = k * reach.
inline double ball_window(double x) {
  const double x2 = x * x;
  if (x < 0.2) return 1 - x2 / 18 + x2 * x2 / 792;
  return 105 * ((15 - 6 * x2) * std::sin(x) - (15 - x2) * x * std::cos(x)) / std::pow(x, 7);
}

// The mesh's part: the ball's window by k^2, with CIC's window divided out along each axis.
template <class T>
struct MeshPart {
  const T *window, *gain;
  int n;

  MC_KERNEL T operator()(Mode mode) const {
    return window[squared_wavenumber(mode, n)] * gain[mode.x] * gain[mode.y] * gain[mode.z];
  }
};

// The pairs' part, for unit masses. At close range, a particle pulls like a uniform ball of radius
// `softening`.
template <class Lanes>
class PairPart {
  using T = typename Lanes::Real;
  using V = typename Lanes::Value;

 public:
  PairPart(double reach, double softening)
      : least_squared_(T(softening * softening)),
        ball_{T(35 / (8 * std::pow(reach, 3))), T(-42 / (8 * std::pow(reach, 5))),
              T(15 / (8 * std::pow(reach, 7)))} {}

  // On the `count` sorted particles from `first` on, whose positions are `here`.
  MC_KERNEL Vec3<V> on(const Cells<T>& cells, Index first, int count, const Vec3<V>& here) const {
    Vec3<V> force{};
    for (Index from = first, end; from < first + count; from = end) {
      const Node cell = cells.around(cells.position[from]);
      end = cells.start[cells.offset({cell.x, cell.y, cells.n})];
      end = end < first + count ? end : first + count;
      const Vec3<V> sum = in_one_column(cells, from, end, here);
      for (int axis = 0; axis < 3; ++axis) {
        force[axis] = Lanes::iota() >= T(from - first) ? sum[axis] : force[axis];
      }
    }
    return force * T(0.25 / std::numbers::pi);
  }

 private:
  // It is right for the lanes of the particles from `first` to `end`.
  MC_KERNEL Vec3<V> in_one_column(const Cells<T>& cells, Index first, Index end,
                                  const Vec3<V>& here) const {
    Vec3<V> sum{};
    const Node low = cells.around(cells.position[first]);
    const int top = cells.along(cells.position[end - 1][2]);
    cells.for_each_run({low.x - 1, low.y - 1, low.z - 1}, {low.x + 1, low.y + 1, top + 1},
                       [&](Index from, Index to, const Vec3<T>& shift) {
                         sum = add_run(sum, here - spread(shift), cells.position, from, to);
                       });
    return sum;
  }

  MC_KERNEL static Vec3<V> spread(const Vec3<T>& x) {
    return {Lanes::broadcast(x[0]), Lanes::broadcast(x[1]), Lanes::broadcast(x[2])};
  }

  MC_KERNEL Vec3<V> add_run(Vec3<V> sum, const Vec3<V>& here, const Vec3<T>* sources, Index from,
                            Index to) const {
    for (Index i = from; i < to; ++i) {
      const Vec3<V> apart = spread(sources[i]) - here;
      const V squared = apart.dot(apart);
      const V inverse = Lanes::inverse_root(Lanes::max(squared, Lanes::broadcast(least_squared_)));
      const V ball = ball_[0] + squared * (ball_[1] + squared * ball_[2]);
      // The polynomial passes 1 / r^3 exactly at the reach, and stays above it.
      sum = sum + apart * Lanes::max(inverse * inverse * inverse - ball, V{});
    }
    return sum;
  }

  T least_squared_, ball_[3];
};

}  // namespace manticore
