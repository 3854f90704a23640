// <metal_pack>. The first component takes the lowest bits.
#pragma once

#include "stdlib/relational.h"

namespace anymetal::packing {

/// One format: a normalised integer of each width.
template <bool IsSigned, int... Widths>
struct Format {
  static constexpr int count = sizeof...(Widths);
  using Floats = Vector<float, count>;

  static ANYMETAL_INLINE constexpr float largest(int width) { return float((1 << (width - IsSigned)) - 1); }

  static ANYMETAL_INLINE unsigned pack(Floats values) {
    unsigned bits = 0;
    int start = 0;
    int i = 0;
    const auto add = [&](int width) {
      const float value = msl::metal::isnan(values[i]) ? 0 : math::clamp(values[i], IsSigned ? -1 : 0, 1);
      bits |= (unsigned(int(msl::metal::rint(value * largest(width)))) & ((1U << width) - 1)) << start;
      start += width;
      ++i;
    };
    (add(Widths), ...);
    return bits;
  }

  static ANYMETAL_INLINE Floats unpack(unsigned bits) {
    int end = 0;
    const auto next = [&](int width) {
      const unsigned at_top = bits << (32 - (end += width));
      const float level = IsSigned ? float(int(at_top) >> (32 - width)) : float(at_top >> (32 - width));
      return math::maximum(level / largest(width), -1);
    };
    return {next(Widths)...};
  }
};

/// Alpha stays linear.
struct Srgb {
  using Linear = Format<false, 8, 8, 8, 8>;
  using Floats = Linear::Floats;
  static constexpr int count = 4;

  static ANYMETAL_INLINE unsigned pack(Floats values) {
    const auto encode = [](float c) {
      return c < 0.0031308F ? 12.92F * c : 1.055F * msl::metal::pow(c, 1 / 2.4F) - 0.055F;
    };
    return Linear::pack({encode(values.x), encode(values.y), encode(values.z), values.w});
  }

  static ANYMETAL_INLINE Floats unpack(unsigned bits) {
    const auto decode = [](float c) {
      return c <= 0.04045F ? c / 12.92F : msl::metal::pow((c + 0.055F) / 1.055F, 2.4F);
    };
    const Floats values = Linear::unpack(bits);
    return {decode(values.x), decode(values.y), decode(values.z), values.w};
  }
};

}  // namespace anymetal::packing

namespace msl::metal {

#define ANYMETAL_PACK_FUNCTIONS(T, packer, unpacker, Bits, ...)                       \
  ANYMETAL_INLINE Bits packer(vec<T, anymetal::packing::__VA_ARGS__::count> values) { \
    using Format = anymetal::packing::__VA_ARGS__;                                    \
    return Format::pack(Format::Floats(values));                                      \
  }                                                                                   \
  ANYMETAL_INLINE auto unpacker(Bits bits) {                                          \
    using Format = anymetal::packing::__VA_ARGS__;                                    \
    return vec<T, Format::count>(Format::unpack(bits));                               \
  }
#define ANYMETAL_PACK(packed, unpacked, ...)                                                        \
  ANYMETAL_PACK_FUNCTIONS(float, pack_float_to_##packed, unpack_##unpacked##_to_float, __VA_ARGS__) \
  ANYMETAL_PACK_FUNCTIONS(half, pack_half_to_##packed, unpack_##unpacked##_to_half, __VA_ARGS__)
ANYMETAL_PACK(unorm4x8, unorm4x8, uint, Format<false, 8, 8, 8, 8>)
ANYMETAL_PACK(snorm4x8, snorm4x8, uint, Format<true, 8, 8, 8, 8>)
ANYMETAL_PACK(unorm2x16, unorm2x16, uint, Format<false, 16, 16>)
ANYMETAL_PACK(snorm2x16, snorm2x16, uint, Format<true, 16, 16>)
ANYMETAL_PACK(unorm10a2, unorm10a2, uint, Format<false, 10, 10, 10, 2>)
ANYMETAL_PACK(unorm565, unorm565, ushort, Format<false, 5, 6, 5>)
ANYMETAL_PACK(srgb_unorm4x8, unorm4x8_srgb, uint, Srgb)

}  // namespace msl::metal
