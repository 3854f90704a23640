// Shared by the host, MSL and CUDA.
#ifndef ANYMETAL_OPS_ATTENTION_FLASH_ARGUMENTS_H
#define ANYMETAL_OPS_ATTENTION_FLASH_ARGUMENTS_H

enum { flash_threads = 128, flash_most_columns = 128 };

// In elements.
struct MatrixSteps {
  long row;
  long column;
};

// The walk is over heads. Its operands are the queries, the keys, the values, the result and the mask. A group takes
// one head and a run of queries. The last runs come first, since a causal mask leaves them the most keys.
struct FlashArguments {
  MatrixSteps query_steps;
  MatrixSteps key_steps;
  MatrixSteps value_steps;
  MatrixSteps out_steps;
  MatrixSteps mask_steps;
  unsigned int heads;
  int queries;
  int keys;
  // Query i sees this many keys, plus i, plus the position if there is one.
  int visible_to_first;
  // As in SoftmaxArguments.
  float shrink;
  float shrunk_scale;
};

#endif
