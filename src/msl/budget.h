#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>

// docs/reliability.md states these limits.
namespace anymetal::msl {

inline constexpr std::size_t max_source_bytes = std::size_t{16} << 20;

/// Bounds the time, memory and stack that one source can take, however it is written.
///
/// A step is about the cost of reading one token. `Tokens` spends that itself, so only code that loops or copies
/// without reading tokens has to think of the budget.
class Budget {
 public:
  /// Runs `work` with a full budget, on a thread whose stack does not depend on the caller's.
  template <class Work>
  static auto run(const Work& work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      run_on_own_thread(work);
    } else {
      std::optional<decltype(work())> result;
      run_on_own_thread([&] { result.emplace(work()); });
      return std::move(*result);
    }
  }

  /// Returns whether the work may go on. Outside `run`, it always may.
  [[nodiscard]] static bool spend(std::size_t steps) {
    Left& left = left_;
    left.steps -= static_cast<std::int64_t>(steps);
    return left.steps >= 0 && reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) > left.lowest_frame;
  }

  /// Starts the next stage of the work with a full budget.
  static void refill();
  /// Why `spend` has said no.
  static std::string_view excess();

 private:
  struct Left {
    std::int64_t steps;
    std::uintptr_t lowest_frame;
  };

  static void run_on_own_thread(const std::function<void()>& work);

  static inline constinit thread_local Left left_{std::numeric_limits<std::int64_t>::max(), 0};
};

}  // namespace anymetal::msl
