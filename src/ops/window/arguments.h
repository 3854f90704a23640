// Shared by the host and MSL.
#ifndef ANYMETAL_OPS_WINDOW_ARGUMENTS_H
#define ANYMETAL_OPS_WINDOW_ARGUMENTS_H

enum { most_spatial_axes = 4 };

enum class Pooling : int { Max, Sum, MeanOfWindow, MeanOfElements };

// How far each tensor moves for one index, in elements.
struct WindowSteps {
  long x;
  long weight;
  long out;
};

struct WindowAxis {
  long extent;
  long out_extent;
  long size;
  long stride;
  long padding;  // Before the first element. It may be negative.
  long dilation;
  WindowSteps steps;
};

// A thread takes one position of one output channel of one image, with the last axis fastest.
struct WindowArguments {
  long first_thread;
  long out_channels;
  long taps;
  long group_channels;
  long group_filters;
  WindowSteps origins;
  WindowSteps batch_steps;
  WindowSteps channel_steps;
  long filter_step;
  long tap_step;  // In unfolded patches.
  WindowAxis axes[most_spatial_axes];
  Pooling pooling;
  int result_type;
};

#endif
