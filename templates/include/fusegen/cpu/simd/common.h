// What follows from any set of vector operations.
// It is included once for each instruction set, by vectors.h and by rows.h.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

// How many values of each width a vector holds.
constexpr int kBytes = 16 * kLanes, kWords = 8 * kLanes, kFloats = 4 * kLanes;

// Two 16-bit weights, for add_dot16.
FUSEGEN_SIMD_INLINE Ints all_pairs(int first, int second) {
  return all32(static_cast<int>((first & 0xffffu) | static_cast<uint32_t>(second) << 16));
}

// Saturates four consecutive vectors of 32-bit values to one of bytes.
FUSEGEN_SIMD_INLINE Ints to_bytes(const Ints (&v)[4]) {
  return order_packed_twice(pack16(pack32(v[0], v[1]), pack32(v[2], v[3])));
}

// For a gather that keeps nothing in registers from one pair of taps to the next.
struct HoldsNothing {
  struct Held {};
  void begin(Held&) const {}
};

template <int N>
struct Planes {
  Ints plane[N];
};

// Each lane of each vector holds four bytes of three channels in turn. Sorts them by channel.
FUSEGEN_SIMD_INLINE Planes<3> by_channel(const Ints (&v)[4]) {
  const Ints first = zip32_low(v[0], v[1]), second = zip32_low(v[2], v[3]);
  return {{zip64_low(first, second), zip64_high(first, second),
           zip64_low(zip32_high(v[0], v[1]), zip32_high(v[2], v[3]))}};
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace
}  // namespace fusegen
