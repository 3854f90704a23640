// Shows the checker what a kernel does. It comes before the rest of the library, whose ANYMETAL_CHECK marks it fills.
//
// The compiler's sanitizer puts a call before each access. No sanitizer's runtime is linked: the functions are these.
#pragma once

#include "stdlib/check_abi.h"

#define ANYMETAL_CHECKED
#define ANYMETAL_CHECK(call) ::anymetal::check::call
// The user's code is compiled as written, since an optimiser would drop loads whose value is unused. Ours is optimised.
#ifdef __clang__
#define ANYMETAL_BEGIN_AS_WRITTEN _Pragma("clang optimize off")
#define ANYMETAL_END_AS_WRITTEN _Pragma("clang optimize on")
#define ANYMETAL_UNSEEN inline __attribute__((noinline, no_sanitize("kernel-address", "alignment")))
#else
#define ANYMETAL_BEGIN_AS_WRITTEN _Pragma("GCC push_options") _Pragma("GCC optimize(\"O0\")")
#define ANYMETAL_END_AS_WRITTEN _Pragma("GCC pop_options")
#define ANYMETAL_UNSEEN inline __attribute__((noipa, no_sanitize("thread", "alignment")))
#endif
#define ANYMETAL_FRAME static_cast<const ::anymetal::abi::Frame*>(__builtin_frame_address(0))

#include "stdlib/types.h"

// Such a variable only lends its type and its identity to `moved`.
#undef ANYMETAL_THREADGROUP
#define ANYMETAL_THREADGROUP static

namespace anymetal::check {

using abi::Stop;
using abi::Touch;

static thread_local abi::Checker* checker;

ANYMETAL_UNSEEN void begin(const abi::Launch* launch, const void* lane_variable) {
  checker = static_cast<const abi::CheckedLaunch*>(launch)->checker;
  checker->lane_variable = lane_variable;
}

ANYMETAL_UNSEEN void resume(const abi::Lane* lane) {
  checker->lane = lane;
}

ANYMETAL_UNSEEN void touch(Touch kind, const volatile void* address, unsigned long size) {
  checker->touch(checker, kind, address, size, ANYMETAL_FRAME);
}

ANYMETAL_UNSEEN void stop(Stop kind, unsigned memory_flags = 0) {
  checker->stop(checker, kind, memory_flags, ANYMETAL_FRAME);
}

ANYMETAL_UNSEEN void in_matrix(bool is_in) {
  checker->in_matrix = is_in;
}

ANYMETAL_UNSEEN void* place(const void* identity, const char* name, unsigned long size, unsigned long period,
                            unsigned long data) {
  return checker->place(checker, {identity, name, size, {period, data}});
}

template <class T>
constexpr abi::Filling filling = width<T> > 1   ? abi::Filling{sizeof(T), width<T> * sizeof(Element<T>)}
                                 : is_number<T> ? abi::Filling{}
                                                : abi::Filling{alignof(T), 1};
template <class T, unsigned long N>
constexpr abi::Filling filling<T[N]> = filling<Plain<T>>;
template <class T, int Columns, int Rows>
constexpr abi::Filling filling<types::Matrix<T, Columns, Rows>> = filling<Vector<T, Rows>>;

/// Stands for a threadgroup variable, far from all other memory.
template <class T>
ANYMETAL_INLINE T& moved(T& variable, const char* name) {
  return *static_cast<T*>(
      place((const void*)&variable, name, sizeof(T), filling<Plain<T>>.period, filling<Plain<T>>.data));
}

}  // namespace anymetal::check

// There is no checker yet while the loader initialises constants.
#define ANYMETAL_SEE(kind, address, size, alignment)                                                       \
  if (((unsigned long)(address) ^ (unsigned long)ANYMETAL_FRAME) >= ::anymetal::abi::checked_stack_size) { \
    ::anymetal::abi::Checker* checker = ::anymetal::check::checker;                                        \
    if (checker && (unsigned long)(address) - (unsigned long)checker->lane >= sizeof(*checker->lane)) {    \
      if ((unsigned long)(address) % (alignment) != 0)                                                     \
        checker->misaligned(checker, address, alignment, ANYMETAL_FRAME);                                  \
      checker->touch(checker, ::anymetal::abi::Touch::kind, address, size, ANYMETAL_FRAME);                \
    }                                                                                                      \
  }
#define ANYMETAL_CALLBACK extern "C" __attribute__((used)) ANYMETAL_UNSEEN
// Compilers use these only for types that are aligned to their size, or to 8.
#define ANYMETAL_SIZED_CALLBACK(name, kind, size)          \
  ANYMETAL_CALLBACK void name(void* address) {             \
    ANYMETAL_SEE(kind, address, size, size < 8 ? size : 8) \
  }
#define ANYMETAL_RANGE_CALLBACK(name, kind)                        \
  ANYMETAL_CALLBACK void name(void* address, unsigned long size) { \
    ANYMETAL_SEE(kind, address, size, 1)                           \
  }

#ifdef __clang__
#define ANYMETAL_CALLBACKS(size)                                   \
  ANYMETAL_SIZED_CALLBACK(__asan_load##size##_noabort, Read, size) \
  ANYMETAL_SIZED_CALLBACK(__asan_store##size##_noabort, Write, size)
ANYMETAL_RANGE_CALLBACK(__asan_loadN_noabort, Read)
ANYMETAL_RANGE_CALLBACK(__asan_storeN_noabort, Write)
ANYMETAL_CALLBACK void __asan_handle_no_return() {}

// See backend/cpu/checker/aligned_copies.h.
ANYMETAL_CALLBACK void anymetal_check_alignment(const void* address, unsigned long alignment) {
  ::anymetal::abi::Checker* checker = ::anymetal::check::checker;
  if (checker && (unsigned long)address % alignment != 0)
    checker->misaligned(checker, address, alignment, ANYMETAL_FRAME);
}

// Copies of structs and vectors arrive as these, by way of the linker's --wrap.
extern "C" void* __real_memmove(void*, const void*, unsigned long);
extern "C" void* __real_memset(void*, int, unsigned long);
#define ANYMETAL_COPY_CALLBACK(name)                                                   \
  ANYMETAL_CALLBACK void* name(void* target, const void* source, unsigned long size) { \
    ANYMETAL_SEE(Read, source, size, 1)                                                \
    ANYMETAL_SEE(Write, target, size, 1)                                               \
    return __real_memmove(target, source, size);                                       \
  }
ANYMETAL_COPY_CALLBACK(__wrap_memcpy)
ANYMETAL_COPY_CALLBACK(__wrap_memmove)
ANYMETAL_CALLBACK void* __wrap_memset(void* target, int byte, unsigned long size) {
  ANYMETAL_SEE(Write, target, size, 1)
  return __real_memset(target, byte, size);
}
#else
#define ANYMETAL_CALLBACKS(size)                         \
  ANYMETAL_SIZED_CALLBACK(__tsan_read##size, Read, size) \
  ANYMETAL_SIZED_CALLBACK(__tsan_write##size, Write, size)
ANYMETAL_RANGE_CALLBACK(__tsan_read_range, Read)
ANYMETAL_RANGE_CALLBACK(__tsan_write_range, Write)
ANYMETAL_CALLBACK void __tsan_init() {}
#endif

ANYMETAL_CALLBACKS(1)
ANYMETAL_CALLBACKS(2)
ANYMETAL_CALLBACKS(4)
ANYMETAL_CALLBACKS(8)
ANYMETAL_CALLBACKS(16)

ANYMETAL_CALLBACK void __ubsan_handle_type_mismatch_v1(void* site, void* address) {
  struct Site {
    const char* file;
    unsigned line, column;
    const void* type;
    unsigned char log_alignment;
  };
  ::anymetal::abi::Checker* checker = ::anymetal::check::checker;
  if (checker)
    checker->misaligned(checker, address, 1UL << static_cast<const Site*>(site)->log_alignment, ANYMETAL_FRAME);
}
