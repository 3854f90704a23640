// This kernel lacks a barrier on purpose, to show the checker: see docs/checker.md.
kernel void reverse(device float* x, uint t [[thread_index_in_threadgroup]]) {
  threadgroup float tile[64];
  tile[t] = x[t];
  x[t] = tile[63 - t];
}
