#include "common/elements.metal"
#include "common/total.metal"
#include "window/arguments.h"

constant int element_type [[function_constant(0)]];
constant uint spatial_axes [[function_constant(1)]];

// One thread's window, and a cursor over its taps.
struct Place {
  long channel;
  long x;  // Of its image.
  long out;
  long start[most_spatial_axes];
  long tap[most_spatial_axes];
};

inline Place place_of(constant WindowArguments& arguments, uint thread_index) {
  Place place = {};
  ulong rest = ulong(arguments.first_thread) + thread_index;
  for (uint axis = spatial_axes; axis-- > 0;) {
    constant WindowAxis& along = arguments.axes[axis];
    const long position = long(rest % ulong(along.out_extent));
    rest /= ulong(along.out_extent);
    place.start[axis] = position * along.stride - along.padding;
    place.out += position * along.steps.out;
  }
  const long image = long(rest / ulong(arguments.out_channels));
  place.channel = long(rest % ulong(arguments.out_channels));
  place.x = arguments.origins.x + image * arguments.batch_steps.x;
  place.out += arguments.origins.out + image * arguments.batch_steps.out + place.channel * arguments.channel_steps.out;
  return place;
}

struct Tap {
  bool is_inside;
  long x;  // In the image's first channel.
  long weight;
};

inline Tap next_tap(constant WindowArguments& arguments, thread Place& place) {
  Tap tap = {true, place.x, arguments.origins.weight};
  bool carries = true;
  for (uint axis = spatial_axes; axis-- > 0;) {
    constant WindowAxis& along = arguments.axes[axis];
    const long position = place.start[axis] + place.tap[axis] * along.dilation;
    tap.is_inside = tap.is_inside && ulong(position) < ulong(along.extent);
    tap.x += position * along.steps.x;
    tap.weight += place.tap[axis] * along.steps.weight;
    place.tap[axis] += long(carries);
    carries = place.tap[axis] == along.size;
    if (carries) place.tap[axis] = 0;
  }
  return tap;
}

struct WindowSum {
  float value;
  long elements;
};

inline WindowSum sum_of_window(const device uchar* x, constant WindowArguments& arguments, Place place, float scale) {
  Total total = {};
  long elements = 0;
  for (long i = 0; i < arguments.taps; ++i) {
    const Tap tap = next_tap(arguments, place);
    if (tap.is_inside) total.add(load_float(x, tap.x, element_type) * scale);
    elements += long(tap.is_inside);
  }
  const WindowSum sum = {total.value, elements};
  return sum;
}

kernel void pool(const device uchar* x, device uchar* out, constant WindowArguments& arguments,
                 uint thread_index [[thread_position_in_grid]]) {
  Place place = place_of(arguments, thread_index);
  place.x += place.channel * arguments.channel_steps.x;
  const Pooling pooling = arguments.pooling;
  if (!is_floating(element_type) || pooling == Pooling::Max) {
    long highest = LONG_MIN;
    for (long i = 0; i < arguments.taps; ++i) {
      const Tap tap = next_tap(arguments, place);
      if (tap.is_inside) highest = max(highest, load_key(x, tap.x, element_type, LONG_MAX));
    }
    return store_key(out, place.out, element_type, highest, LONG_MAX);
  }
  const WindowSum sum = sum_of_window(x, arguments, place, 1.0f);
  const float divisor = float(pooling == Pooling::Sum            ? 1l
                              : pooling == Pooling::MeanOfWindow ? arguments.taps
                                                                 : sum.elements);
  // A mean may be finite where its sum is not.
  const float result =
      isfinite(sum.value) ? sum.value / divisor : sum_of_window(x, arguments, place, 1.0f / divisor).value;
  store_float(out, place.out, element_type, result);
}

// The bias is an element-wise op of its own, which a program fuses with what follows.
kernel void convolve(const device uchar* x, const device uchar* weight, device uchar* out,
                     constant WindowArguments& arguments, uint thread_index [[thread_position_in_grid]]) {
  Place place = place_of(arguments, thread_index);
  place.x += place.channel / arguments.group_filters * arguments.group_channels * arguments.channel_steps.x;
  const long filter = place.channel * arguments.filter_step;
  Total total = {};
  for (long i = 0; i < arguments.taps; ++i) {
    const Tap tap = next_tap(arguments, place);
    for (long channel = 0; channel < arguments.group_channels; ++channel) {
      // Padding is multiplied too, as it is when unfolded, so that an infinite weight has one effect.
      const float value =
          tap.is_inside ? load_float(x, tap.x + channel * arguments.channel_steps.x, element_type) : 0.0f;
      total.add(value *
                load_float(weight, tap.weight + filter + channel * arguments.channel_steps.weight, element_type));
    }
  }
  store_float(out, place.out, arguments.result_type, total.value);
}

// Copies each window of each channel to a column of [image, channel, tap, positions...], for a matrix product.
kernel void unfold(const device uchar* x, device uchar* patches, constant WindowArguments& arguments,
                   uint thread_index [[thread_position_in_grid]]) {
  Place place = place_of(arguments, thread_index);
  place.x += place.channel * arguments.channel_steps.x;
  for (long i = 0; i < arguments.taps; ++i) {
    const Tap tap = next_tap(arguments, place);
    const float value = tap.is_inside ? load_float(x, tap.x, element_type) : 0.0f;
    store_float(patches, place.out + i * arguments.tap_step, element_type, value);
  }
}
