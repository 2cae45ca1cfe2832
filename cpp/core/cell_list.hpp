// Particles sorted into the cubic cells of a periodic box, to find each other's neighbours.
#pragma once

#include "core/mesh.hpp"

namespace manticore {

template <class T>
struct Cells {
  const Vec3<T>* position;  // cell after cell, in C order
  const Index* start;       // of each cell, and then the end of the last
  int n;
  T box, per_length;

  // Anything outside the box, NaN included, is in the last cell.
  MC_KERNEL int along(T x) const {
    const T cell = x * per_length;
    return cell >= 0 && cell < T(n) ? int(cell) : n - 1;
  }
  MC_KERNEL Node around(const Vec3<T>& x) const { return {along(x[0]), along(x[1]), along(x[2])}; }
  MC_KERNEL Index offset(Node cell) const { return Slab{n, 0, n}.dense_offset(cell); }

  // Visits the cells from `low` to `high`, which may be up to a box beyond its faces. In
  // visit(first, end, shift), those particles have an image at position + shift.
  template <class Visit>
  MC_KERNEL void for_each_run(Node low, Node high, Visit visit) const {
    for (int x = low.x; x <= high.x; ++x) {
      for (int y = low.y; y <= high.y; ++y) {
        const Index* column = start + offset({x - image(x) * n, y - image(y) * n, 0});
        for (int z = low.z; z <= high.z;) {
          const int origin = image(z) * n, end = high.z < origin + n ? high.z + 1 : origin + n;
          visit(column[z - origin], column[end - origin],
                Vec3<T>{T(image(x)), T(image(y)), T(image(z))} * box);
          z = end;
        }
      }
    }
  }

 private:
  MC_KERNEL int image(int cell) const { return (cell >= n) - (cell < 0); }
};

// A stable counting sort, so its result does not depend on the order of the threads.
template <class Backend>
class CellList {
  using T = typename Backend::Real;
  template <class Element>
  using Buffer = typename Backend::template Buffer<Element>;

 public:
  // The cells are at least `width` wide, unless the box is narrower.
  CellList(Backend& backend, Index count, double box, double width)
      : backend_(backend),
        count_(count),
        n_(box > width ? int(box / width) : 1),
        box_(T(box)),
        spare_(count),
        origin_(count),
        members_(count),
        start_(Index(n_) * n_ * n_ + 1),
        sums_(Index(n_) * n_ + n_) {}

  Index bytes() const {
    return spare_.bytes() + origin_.bytes() + members_.bytes() + start_.bytes() + sums_.bytes();
  }
  // Where each particle was before the last sort.
  const Index* origins() const { return origin_.data(); }
  // A vector for each particle, which is free between sorts.
  Vec3<T>* spare() const { return spare_.data(); }

  // Sorts in place. Positions run from 0 to the box's side.
  Cells<T> sort(Vec3<T>* position) {
    Vec3<T>* in_cells = spare_.data();
    Index *start = start_.data(), *members = members_.data();
    Index *ticket = origin_.data(), *origin = ticket;
    const Cells<T> cells{position, start, n_, box_, T(n_) / box_};
    backend_.for_each(Index(n_) * n_ * n_, [=] MC_DEVICE(Index cell) { start[cell] = 0; });
    backend_.for_each(count_, [=] MC_DEVICE(Index i) {
      ticket[i] = Backend::take_ticket(start + cells.offset(cells.around(position[i])));
    });
    counts_to_starts();
    backend_.for_each(count_, [=] MC_DEVICE(Index i) {
      const Index place = start[cells.offset(cells.around(position[i]))] + ticket[i];
      members[place] = i;
      in_cells[place] = position[i];
    });
    // Counting a cell's earlier members costs less than the pairs that the cells are for.
    backend_.for_each(count_, [=] MC_DEVICE(Index place) {
      const Index *range = start + cells.offset(cells.around(in_cells[place])), i = members[place];
      Index rank = range[0];
      for (Index j = range[0], end = range[1]; j < end; ++j) rank += members[j] < i;
      origin[rank] = i;
      position[rank] = in_cells[place];
    });
    return cells;
  }

  MC_LAUNCHERS

  void counts_to_starts() {
    const Index n = n_;
    Index *cells = start_.data(), *columns = sums_.data(), *planes = columns + n * n;
    sum_earlier(cells, n * n, columns);
    sum_earlier(columns, n, planes);
    sum_earlier(planes, 1, cells + n * n * n);
    backend_.for_each(n * n, [=] MC_DEVICE(Index column) {
      const Index earlier = columns[column] + planes[column / n];
      for (Index z = 0; z < n; ++z) cells[column * n + z] += earlier;
    });
  }

  // Replaces each value by the sum of those before it in its row.
  void sum_earlier(Index* values, Index rows, Index* totals) {
    const Index n = n_;
    backend_.for_each(rows, [=] MC_DEVICE(Index row) {
      Index sum = 0;
      for (Index i = row * n; i < (row + 1) * n; ++i) {
        sum += values[i];
        values[i] = sum - values[i];
      }
      totals[row] = sum;
    });
  }

 private:
  Backend& backend_;
  Index count_;
  int n_;
  T box_;
  Buffer<Vec3<T>> spare_;
  Buffer<Index> origin_, members_, start_, sums_;
};

}  // namespace manticore
