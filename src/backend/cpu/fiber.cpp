#include "backend/cpu/fiber.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>

#include "support/fail.h"
#include "support/files.h"

#if defined(ANYMETAL_ASAN)
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#elif defined(ANYMETAL_TSAN)
#include <sanitizer/tsan_interface.h>
#endif

namespace anymetal::cpu {
namespace {

constexpr std::size_t guard_size = std::size_t{64} << 10;  // A whole number of pages everywhere.

// A guard splits a mapping in two, and Linux allows a process 65,530 by default. Full groups on many cores would use
// them all up and starve the host, so stacks past this number go without.
constexpr int max_guarded_stacks = 16384;
std::atomic<int> guarded_stacks = 0;

/// Stacks that start at the same offset in a page would all compete for the same few cache sets.
std::size_t next_stagger() {
  thread_local std::size_t count = 0;
  return (count++ * 5 % 64) * 64;
}

}  // namespace

Fiber::Fiber(void (*main)(void*), void* argument, std::size_t block)
    : main_(main), argument_(argument), mapping_size_(block == 0 ? guard_size + stack_size : 2 * block) {
  mapping_ = ::mmap(nullptr, mapping_size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  if (mapping_ == MAP_FAILED) {
    const std::string reason = last_system_error();
    fail<OutOfMemoryError>("cannot map {} bytes for the stack of a kernel's thread: {}", mapping_size_, reason);
  }
  char* guard = static_cast<char*>(mapping_);
  if (block != 0) guard += -reinterpret_cast<std::uintptr_t>(guard) % block;
  is_guarded_ = guarded_stacks < max_guarded_stacks && ::mprotect(guard, guard_size, PROT_NONE) == 0;
  if (is_guarded_) ++guarded_stacks;

  char* bottom = guard + guard_size;
  stack_bottom_ = bottom;
  stack_bytes_ = (block == 0 ? stack_size : block - guard_size) - next_stagger();
  context_ = boost::context::detail::make_fcontext(bottom + stack_bytes_, stack_bytes_, start);
#ifdef ANYMETAL_TSAN
  sanitizer_state_ = __tsan_create_fiber(0);
#endif
}

Fiber::~Fiber() {
#ifdef ANYMETAL_ASAN
  if (mapping_ == nullptr && stack_bottom_ != nullptr) __lsan_unregister_root_region(stack_bottom_, stack_bytes_);
#endif
  if (mapping_ == nullptr) return;
#if defined(ANYMETAL_ASAN)
  __asan_unpoison_memory_region(stack_bottom_, stack_bytes_);
#elif defined(ANYMETAL_TSAN)
  __tsan_destroy_fiber(sanitizer_state_);
#endif
  ::munmap(mapping_, mapping_size_);
  if (is_guarded_) --guarded_stacks;
}

void Fiber::start(boost::context::detail::transfer_t transfer) {
  auto* self = static_cast<Fiber*>(transfer.data);
  self->arrive(transfer);
  self->main_(self->argument_);
}

#if defined(ANYMETAL_ASAN)
void Fiber::announce_switch(Fiber& next) {
  __sanitizer_start_switch_fiber(&sanitizer_state_, next.stack_bottom_, next.stack_bytes_);
}

void Fiber::announce_arrival() {
  const bool learns_host_stack = previous_->stack_bottom_ == nullptr;
  __sanitizer_finish_switch_fiber(sanitizer_state_, &previous_->stack_bottom_, &previous_->stack_bytes_);
  // The leak check sees only a thread's running stack, and the process may exit while that is a fiber's.
  if (learns_host_stack) __lsan_register_root_region(previous_->stack_bottom_, previous_->stack_bytes_);
}
#elif defined(ANYMETAL_TSAN)
// Not instrumented, since it is entered on one fiber and left on another.
__attribute__((no_sanitize("thread"))) void Fiber::announce_switch(Fiber& next) {
  sanitizer_state_ = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(next.sanitizer_state_, 0);
}

void Fiber::announce_arrival() {}
#endif

}  // namespace anymetal::cpu
