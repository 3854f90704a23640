// <metal_simdgroup_matrix>. MSL has the whole SIMD group do these together, so they need no record of the active lanes.
#pragma once

#include "stdlib/simdgroup.h"

// Each lane holds two neighbours of one row, in the places that Apple's GPUs use. Kernels rely on that through
// `thread_elements()`.
namespace anymetal::tiles {

template <class T>
using Pair = Vector<T, 2>;

ANYMETAL_INLINE constexpr unsigned row_of(unsigned lane) {
  return (lane >> 2 & 4) | (lane >> 1 & 3);
}
ANYMETAL_INLINE constexpr unsigned column_of(unsigned lane) {
  return (lane >> 1 & 4) | (lane << 1 & 2);
}
ANYMETAL_INLINE constexpr unsigned lane_of(unsigned row, unsigned column) {
  return (row & 4) << 2 | (column & 4) << 1 | (row & 3) << 1 | (column >> 1 & 1);
}

/// Where a lane's pair is in memory.
template <class T>
struct Place {
  T* first;
  unsigned long step;

  ANYMETAL_INLINE Place(T* memory, unsigned long row_length, Vector<unsigned long, 2> origin, bool is_transposed) {
    const unsigned row = row_of(lanes::index());
    const unsigned column = column_of(lanes::index());
    first =
        memory + (origin.y + (is_transposed ? column : row)) * row_length + origin.x + (is_transposed ? row : column);
    step = is_transposed ? row_length : 1;
  }
};

#ifdef __CUDACC_RTC__

// Loads and stores are ordered with the other lanes' accesses around them, as they are in lock-step.
template <class T>
ANYMETAL_INLINE Pair<T> load(Place<const T> place) {
  __syncwarp();
  const Pair<T> pair(place.first[0], place.first[place.step]);
  __syncwarp();
  return pair;
}

template <class T>
ANYMETAL_INLINE void store(Place<T> place, Pair<T> pair) {
  __syncwarp();
  place.first[0] = pair.x;
  place.first[place.step] = pair.y;
  __syncwarp();
}

template <class T>
ANYMETAL_INLINE Pair<T> pair_at(Pair<T> pair, unsigned row, unsigned column) {
  return lanes::shuffle_among(lanes::all_lanes, pair, lane_of(row, column));
}

/// The tensor cores have other places for the elements, and take 16 rows, of which the second 8 are zeros here.
template <class T>
ANYMETAL_INLINE Pair<float> tensor_product(Pair<T> a, Pair<T> b) {
  const unsigned lane = lanes::index();
  const unsigned left = bit_cast<unsigned>(pair_at(a, lane / 4, lane % 4 * 2));
  unsigned right = bit_cast<unsigned>(pair_at(b, lane / 4, lane % 4 * 2));
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(right));
  float d[4];
#define ANYMETAL_MMA(type)                                                \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type      \
               ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%7, %7, %7, %7};" \
               : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])           \
               : "r"(left), "r"(0U), "r"(right), "f"(0.0F))
  if constexpr (is_same_v<T, Half>) {
    ANYMETAL_MMA("f16");
  } else {
    ANYMETAL_MMA("bf16");
  }
  return lanes::shuffle_among(lanes::all_lanes, Pair<float>(d[0], d[1]), row_of(lane) * 4 + column_of(lane) / 2);
}

template <class A, class B>
ANYMETAL_INLINE Pair<float> multiply_add(Pair<A> a, Pair<B> b, Pair<float> sum) {
  if constexpr (__CUDA_ARCH__ >= 800 && is_same_v<A, B> && is_float16<A>) {
    return sum + tensor_product(a, b);
  } else {
    const unsigned row = row_of(lanes::index());
    const unsigned column = column_of(lanes::index());
#pragma unroll
    for (unsigned k = 0; k < 8; k += 2) {
      const Pair<float> factors(pair_at(a, row, k));
      sum += factors.x * Pair<float>(pair_at(b, k, column));
      sum += factors.y * Pair<float>(pair_at(b, k + 1, column));
    }
    return sum;
  }
}

#else

#ifdef ANYMETAL_CHECKED

// Each lane moves its own pair, so that the checker knows the thread and the line.
template <class T>
ANYMETAL_INLINE Pair<T> load(Place<const T> place) {
  lanes::simdgroup_barrier();
  check::in_matrix(true);
  const Pair<T> pair(place.first[0], place.first[place.step]);
  check::in_matrix(false);
  lanes::simdgroup_barrier();
  return pair;
}

template <class T>
ANYMETAL_INLINE void store(Place<T> place, Pair<T> pair) {
  lanes::simdgroup_barrier();
  check::in_matrix(true);
  place.first[0] = pair.x;
  place.first[place.step] = pair.y;
  check::in_matrix(false);
  lanes::simdgroup_barrier();
}

#else

template <class T>
struct Transfer {
  Place<T> place;
  Pair<remove_cv_t<T>> pair;
};

// All lanes load or store at one moment, as they do in lock-step.
template <class T>
ANYMETAL_INLINE Pair<T> load(Place<const T> place) {
  const auto resolve = [](abi::Lane* simdgroup, unsigned active) {
    lanes::for_each(active, [&](unsigned lane) {
      auto& [from, pair] = lanes::operand<Transfer<const T>>(simdgroup, lane);
      pair = {from.first[0], from.first[from.step]};
    });
  };
  return lanes::together(Transfer<const T>{place, {}}, resolve).pair;
}

template <class T>
ANYMETAL_INLINE void store(Place<T> place, Pair<T> pair) {
  lanes::together(Transfer<T>{place, pair}, [](abi::Lane* simdgroup, unsigned active) {
    lanes::for_each(active, [&](unsigned lane) {
      const auto& [to, values] = lanes::operand<Transfer<T>>(simdgroup, lane);
      to.first[0] = values.x;
      to.first[to.step] = values.y;
    });
  });
}

#endif

struct Product {
  Pair<float> a;
  Pair<float> b;
  Pair<float> sum;
};

inline void resolve_product(abi::Lane* simdgroup, unsigned active) {
  float a[8][8] = {};
  float b[8][8] = {};
  lanes::for_each(active, [&](unsigned lane) {
    const Product& product = lanes::operand<Product>(simdgroup, lane);
    __builtin_memcpy(&a[row_of(lane)][column_of(lane)], &product.a, sizeof(product.a));
    __builtin_memcpy(&b[row_of(lane)][column_of(lane)], &product.b, sizeof(product.b));
  });
  lanes::for_each(active, [&](unsigned lane) {
    Pair<float>& sum = lanes::operand<Product>(simdgroup, lane).sum;
    for (int k = 0; k < 8; ++k)
      sum += a[row_of(lane)][k] * Pair<float>(b[k][column_of(lane)], b[k][column_of(lane) + 1]);
  });
}

template <class A, class B>
ANYMETAL_INLINE Pair<float> multiply_add(Pair<A> a, Pair<B> b, Pair<float> sum) {
  return lanes::together(Product{Pair<float>(a), Pair<float>(b), sum}, resolve_product).sum;
}

#endif

}  // namespace anymetal::tiles

namespace msl::metal {

template <class T, int Columns, int Rows = Columns>
struct simdgroup_matrix {
  static_assert(anymetal::is_floating<T> && Columns == 8 && Rows == 8,
                "a simdgroup_matrix is 8 by 8, of a floating type");

  simdgroup_matrix() = default;
  /// Sets the diagonal.
  ANYMETAL_INLINE explicit simdgroup_matrix(T value) {
    const uint row = anymetal::tiles::row_of(anymetal::lanes::index());
    const uint column = anymetal::tiles::column_of(anymetal::lanes::index());
    elements_ = {row == column ? value : T(0), row == column + 1 ? value : T(0)};
  }

  ANYMETAL_INLINE vec<T, 2>& thread_elements() { return elements_; }
  ANYMETAL_INLINE const vec<T, 2>& thread_elements() const { return elements_; }

  friend ANYMETAL_INLINE simdgroup_matrix operator*(simdgroup_matrix a, simdgroup_matrix b) {
    a.elements_ = vec<T, 2>(anymetal::tiles::multiply_add(a.elements_, b.elements_, 0));
    return a;
  }

 private:
  vec<T, 2> elements_;
};

using simdgroup_half8x8 = simdgroup_matrix<half, 8>;
using simdgroup_bfloat8x8 = simdgroup_matrix<bfloat, 8>;
using simdgroup_float8x8 = simdgroup_matrix<float, 8>;

template <class T, int Columns, int Rows = Columns, class U>
ANYMETAL_INLINE simdgroup_matrix<T, Columns, Rows> make_filled_simdgroup_matrix(U value) {
  simdgroup_matrix<T, Columns, Rows> filled;
  filled.thread_elements() = T(value);
  return filled;
}

template <class T>
ANYMETAL_INLINE void simdgroup_load(simdgroup_matrix<T, 8>& d, const T* source, ulong elements_per_row = 8,
                                    ulong2 origin = 0, bool transpose = false) {
  d.thread_elements() = anymetal::tiles::load<T>({source, elements_per_row, origin, transpose});
}

template <class T>
ANYMETAL_INLINE void simdgroup_store(simdgroup_matrix<T, 8> a, T* target, ulong elements_per_row = 8, ulong2 origin = 0,
                                     bool transpose = false) {
  anymetal::tiles::store<T>({target, elements_per_row, origin, transpose}, a.thread_elements());
}

/// It sums in float, and rounds once.
template <class D, class A, class B, class C>
ANYMETAL_INLINE void simdgroup_multiply_accumulate(simdgroup_matrix<D, 8>& d, simdgroup_matrix<A, 8> a,
                                                   simdgroup_matrix<B, 8> b, simdgroup_matrix<C, 8> c) {
  const float2 sum =
      anymetal::tiles::multiply_add(a.thread_elements(), b.thread_elements(), float2(c.thread_elements()));
  d.thread_elements() = vec<D, 2>(sum);
}

template <class D, class A, class B>
ANYMETAL_INLINE void simdgroup_multiply(simdgroup_matrix<D, 8>& d, simdgroup_matrix<A, 8> a, simdgroup_matrix<B, 8> b) {
  simdgroup_multiply_accumulate(d, a, b, make_filled_simdgroup_matrix<float, 8>(0));
}

}  // namespace msl::metal
