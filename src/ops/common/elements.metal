// Reads and writes elements whose type is a value. Where that is a function constant, only one branch is compiled.
#pragma once
#include <metal_stdlib>
using namespace metal;

// In the order of DType.
constant int no_type = -1;
constant int type_bool = 0;
constant int type_int8 = 1;
constant int type_uint8 = 2;
constant int type_int16 = 3;
constant int type_uint16 = 4;
constant int type_int32 = 5;
constant int type_uint32 = 6;
constant int type_int64 = 7;
constant int type_uint64 = 8;
constant int type_float16 = 9;
constant int type_bfloat16 = 10;
constant int type_float32 = 11;

inline bool is_floating(int type) {
  return type >= type_float16;
}

template <class T>
inline T load_as(const device uchar* memory, long index) {
  return reinterpret_cast<const device T*>(memory)[index];
}

template <class T>
inline void store_as(device uchar* memory, long index, T value) {
  reinterpret_cast<device T*>(memory)[index] = value;
}

// A uint64 keeps its bits.
inline long load_integer(const device uchar* memory, long index, int type) {
  if (type == type_bool) return long(memory[index] != 0);
  if (type == type_int8) return load_as<char>(memory, index);
  if (type == type_uint8) return memory[index];
  if (type == type_int16) return load_as<short>(memory, index);
  if (type == type_uint16) return load_as<ushort>(memory, index);
  if (type == type_int32) return load_as<int>(memory, index);
  if (type == type_uint32) return load_as<uint>(memory, index);
  return load_as<long>(memory, index);
}

inline float load_float(const device uchar* memory, long index, int type) {
  if (type == type_float32) return load_as<float>(memory, index);
  if (type == type_float16) return float(load_as<half>(memory, index));
  if (type == type_bfloat16) return float(load_as<bfloat>(memory, index));
  const long value = load_integer(memory, index, type);
  return type == type_uint64 ? float(ulong(value)) : float(value);
}

inline void store_integer(device uchar* memory, long index, int type, long value) {
  if (type == type_bool) return store_as(memory, index, uchar(value != 0));
  if (type <= type_uint8) return store_as(memory, index, uchar(value));
  if (type <= type_uint16) return store_as(memory, index, ushort(value));
  if (type <= type_uint32) return store_as(memory, index, uint(value));
  store_as(memory, index, value);
}

inline void store_float(device uchar* memory, long index, int type, float value) {
  if (type == type_float16) return store_as(memory, index, half(value));
  if (type == type_bfloat16) return store_as(memory, index, bfloat(value));
  store_as(memory, index, value);
}

// Keys order as the elements do. Minus zero has -1, and every NaN has `nan_key`.
inline long load_key(const device uchar* memory, long index, int type, long nan_key) {
  if (type == type_uint64) return load_integer(memory, index, type) ^ LONG_MIN;
  if (!is_floating(type)) return load_integer(memory, index, type);
  const int bits = as_type<int>(load_float(memory, index, type));
  const int magnitude = bits & 0x7fffffff;
  return magnitude > 0x7f800000 ? nan_key : long(bits < 0 ? ~magnitude : magnitude);
}

// Stores the element that has a key.
inline void store_key(device uchar* memory, long index, int type, long key, long nan_key) {
  if (!is_floating(type)) return store_integer(memory, index, type, type == type_uint64 ? key ^ LONG_MIN : key);
  const uint bits = key < 0 ? 0x80000000u | ~uint(key) : uint(key);
  store_float(memory, index, type, key == nan_key ? NAN : as_type<float>(bits));
}
