// Where every kernel stores an item's pixels.
#ifndef FUSEGEN_CUDA_OUTPUT_H_
#define FUSEGEN_CUDA_OUTPUT_H_

#include "../view.h"
#include "samplers.h"

namespace fusegen {
namespace {
namespace cuda {

// `Index` counts the values of an item. With 32 bits, each plane's address stays in registers.
template <Layout L, class T, int N, class Index>
class Output {
 public:
  using Values = Pixel<T, N>;
  const Size size;

  FUSEGEN_DEVICE Output(T* first, Size item, const Strides& strides)
      : size(item), strides_(strides) {
    const ptrdiff_t plane =
        L == Layout::kStrided ? strides.channel : static_cast<Index>(size.width) * size.height;
    FUSEGEN_UNROLL
    for (int c = 0; c < (L == Layout::kHwc ? 1 : N); ++c) {
      planes_[c] = sizeof(Index) == 4 ? held(first + c * plane) : first + c * plane;
    }
  }

  FUSEGEN_DEVICE void store(int y, int x, const Values& pixel) const {
    FUSEGEN_KEEP_LOOP
    for (int k = 0; k < (L == Layout::kStrided ? strides_.copies : 1); ++k) {
      FUSEGEN_UNROLL
      for (int c = 0; c < N; ++c) at(c, y, x)[k * strides_.copy] = pixel.channel[c];
    }
  }

  // Whether K pixels from there on can be stored as vectors.
  template <int K>
  FUSEGEN_DEVICE bool takes_vectors(int y, int x) const {
    const uintptr_t addresses = reinterpret_cast<uintptr_t>(at(0, y, x)) |
                                reinterpret_cast<uintptr_t>(at(L == Layout::kChw && N > 1, y, x));
    return L != Layout::kStrided && x + K <= size.width && addresses % (K * sizeof(T)) == 0;
  }

  // Neighbouring pixels, as N vectors.
  template <int K>
  FUSEGEN_DEVICE void store_vectors(int y, int x, const Values (&pixels)[K]) const {
    struct alignas(K * sizeof(T)) Vector {
      T value[K];
    };
    FUSEGEN_UNROLL
    for (int v = 0; v < N; ++v) {
      Vector vector;
      FUSEGEN_UNROLL
      for (int i = 0; i < K; ++i) {
        const int n = v * K + i;
        vector.value[i] = L == Layout::kChw ? pixels[i].channel[v] : pixels[n / N].channel[n % N];
      }
      *reinterpret_cast<Vector*>(L == Layout::kChw ? at(v, y, x) : at(0, y, x) + v * K) = vector;
    }
  }

 private:
  FUSEGEN_DEVICE T* at(int c, int y, int x) const {
    if (L == Layout::kStrided) return planes_[c] + strides_.y.offset(y) + strides_.x.offset(x);
    const Index pixel = static_cast<Index>(y) * size.width + x;
    return L == Layout::kChw ? planes_[c] + pixel : planes_[0] + pixel * N + c;
  }

  T* planes_[N];
  const Strides& strides_;
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
