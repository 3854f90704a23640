// Shared by the host, MSL and CUDA.
#ifndef ANYMETAL_OPS_ATTENTION_ARGUMENTS_H
#define ANYMETAL_OPS_ATTENTION_ARGUMENTS_H

enum { most_attending_groups = 8 };  // SIMD groups for one query, in the MSL kernel.

struct AttentionArguments {
  unsigned int tokens;
  unsigned int heads;
  unsigned int kv_heads;
  unsigned int head_size;
  unsigned int capacity;
  // From one token to the next, in elements.
  unsigned int query_stride;
  unsigned int key_stride;
  unsigned int value_stride;
  // Pair i of a head is its elements i * pair_step and i * pair_step + pair_distance.
  unsigned int pair_step;
  unsigned int pair_distance;
};

#endif
