// Copies between callers' C-order arrays and padded meshes or batches of particles.
#pragma once

#include "core/particles.hpp"

namespace manticore {

template <class Backend, class T>
void load_mesh(Backend& backend, const T* array, Mesh<T> mesh) {
  backend.for_each_node(
      mesh.slab, [=] MC_DEVICE(Node node) { mesh[node] = array[mesh.slab.dense_offset(node)]; });
}

// What a stored mesh is added to: nothing, the array's old values, or -1 to make a contrast.
enum class Output { kReplace, kAdd, kContrast };

template <class Backend, class T>
void store_mesh(Backend& backend, Mesh<T> mesh, T* array, Output output = Output::kReplace) {
  const T offset = output == Output::kContrast ? -1 : 0;
  backend.for_each_node(mesh.slab, [=] MC_DEVICE(Node node) {
    T& target = array[mesh.slab.dense_offset(node)];
    target = mesh[node] + (output == Output::kAdd ? target : offset);
  });
}

// The array has shape (3, lattice).
template <class Backend, class T, class V>
void load_vectors(Backend& backend, Lattice lattice, const T* array, Vec3<V>* vectors) {
  backend.for_each_batch(lattice, [=] MC_DEVICE(Batch batch) {
    const T* from = array + lattice.slab.dense_offset(batch.site);
    for (int axis = 0; axis < 3; ++axis) {
      vectors[batch.index][axis] = Backend::Lanes::load(from + axis * lattice.slab.cells(), batch);
    }
  });
}

template <class Backend, class T, class VectorOf>
void store_vectors(Backend& backend, Lattice lattice, T* array, const VectorOf& vector_of) {
  backend.for_each_batch(lattice, [=] MC_DEVICE(Batch batch) {
    T* to = array + lattice.slab.dense_offset(batch.site);
    const auto vector = vector_of(batch);
    for (int axis = 0; axis < 3; ++axis) {
      Backend::Lanes::store(to + axis * lattice.slab.cells(), batch, vector[axis]);
    }
  });
}

}  // namespace manticore
