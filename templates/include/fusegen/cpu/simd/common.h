// Helpers built on the vector operations of any instruction set.
// It is included once for each instruction set, by vectors.h and by rows.h.

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace FUSEGEN_ISA {

// How many values of each width a vector holds.
constexpr int kBytes = 16 * kLanes, kWords = 8 * kLanes, kFloats = 4 * kLanes;

// Two 16-bit weights, for add_dot16.
FUSEGEN_SIMD_INLINE Ints splat_pair(int first, int second) {
  return splat32(static_cast<int>((first & 0xffffu) | static_cast<uint32_t>(second) << 16));
}

// Saturates four consecutive vectors of 32-bit values to one of bytes.
FUSEGEN_SIMD_INLINE Ints to_bytes(const Ints (&v)[4]) {
  return order_packed_twice(pack16(pack32(v[0], v[1]), pack32(v[2], v[3])));
}

// The base of a gather that keeps nothing in registers from one pair of taps to the next.
struct StatelessGather {
  struct Registers {};
  void begin(Registers&) const {}
};

template <int N>
struct Planes {
  Ints plane[N];
};

// A 4x3 transpose of 32-bit groups, within each lane:
//
//   v[0]  B0-3   G0-3   R0-3   -          plane[0]  B0-3 B4-7 B8-11 B12-15
//   v[1]  B4-7   G4-7   R4-7   -    ->    plane[1]  G0-3 G4-7 G8-11 G12-15
//   v[2]  B8-11  G8-11  R8-11  -          plane[2]  R0-3 R4-7 R8-11 R12-15
//   v[3]  B12-15 G12-15 R12-15 -
FUSEGEN_SIMD_INLINE Planes<3> transpose_to_planes(const Ints (&v)[4]) {
  const Ints first = zip32_low(v[0], v[1]), second = zip32_low(v[2], v[3]);
  return {{zip64_low(first, second), zip64_high(first, second),
           zip64_low(zip32_high(v[0], v[1]), zip32_high(v[2], v[3]))}};
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
