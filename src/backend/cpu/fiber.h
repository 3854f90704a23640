#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define ANYMETAL_ASAN 1
#elif defined(__SANITIZE_THREAD__)
#define ANYMETAL_TSAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ANYMETAL_ASAN 1
#elif __has_feature(thread_sanitizer)
#define ANYMETAL_TSAN 1
#endif
#endif

namespace anymetal::cpu {

/// A stack and the place where it stopped. Any fiber can switch straight to any other on the same thread.
class Fiber {
 public:
  static constexpr std::size_t stack_size = std::size_t{256} << 10;

  /// Stands for the thread's own stack.
  Fiber() = default;
  /// Runs `main(argument)`, which must never return, once it is switched to. Throws OutOfMemoryError. A `block` other
  /// than 0 is a power of two: the stack then fills that many bytes, which start at a multiple of it.
  Fiber(void (*main)(void*), void* argument, std::size_t block = 0);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  /// Does not unwind the stack.
  ~Fiber();

  /// This must be the running fiber. Returns when another switches back to it.
  void switch_to(Fiber& next) {
    next.previous_ = this;
    announce_switch(next);
    arrive(boost::context::detail::jump_fcontext(next.context_, &next));
  }

 private:
  static void start(boost::context::detail::transfer_t transfer);

  void arrive(boost::context::detail::transfer_t transfer) {
    previous_->context_ = transfer.fctx;
    announce_arrival();
  }

#if defined(ANYMETAL_ASAN) || defined(ANYMETAL_TSAN)
  void announce_switch(Fiber& next);
  void announce_arrival();
#else
  void announce_switch(Fiber& /*next*/) {}
  void announce_arrival() {}
#endif

  boost::context::detail::fcontext_t context_ = nullptr;
  Fiber* previous_ = nullptr;
  void (*main_)(void*) = nullptr;
  void* argument_ = nullptr;
  void* mapping_ = nullptr;
  std::size_t mapping_size_ = 0;
  bool is_guarded_ = false;
  [[maybe_unused]] const void* stack_bottom_ = nullptr;
  [[maybe_unused]] std::size_t stack_bytes_ = 0;
  [[maybe_unused]] void* sanitizer_state_ = nullptr;
};

}  // namespace anymetal::cpu
