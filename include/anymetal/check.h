#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/error.h"

namespace anymetal {

/// One fault that a device with the `check` option found. docs/checker.md describes each kind.
struct Finding {
  enum class Kind : std::uint8_t {
    OutOfBounds,
    Misaligned,
    ReadOnly,
    Unbound,
    Race,
    EqualWrites,  ///< The only warning.
    Uninitialized,
    DivergentBarrier,
    MissingBarrier,
    MissingFlush,
    MissingInvalidate,
    UseAfterFree,
    AppleLimit,
    Unchecked,
  };

  struct Line {
    std::string file;
    std::uint32_t line = 0;
    std::string text;

    bool operator==(const Line&) const = default;
  };

  struct Thread {
    std::array<std::uint32_t, 3> position{};  ///< In the grid.
    std::array<std::uint32_t, 3> group{};
    std::uint32_t index = 0;  ///< In its group.
  };

  /// A thread's access or barrier, or a command.
  struct Site {
    std::string action;
    std::vector<Line> lines = {};  ///< Where it is, and then the calls that led there.
    std::optional<Thread> thread = {};
  };

  Kind kind = Kind::OutOfBounds;
  std::string summary;
  std::string kernel = {};                  ///< Empty if none is involved.
  std::string argument = {};                ///< A parameter, a threadgroup variable or a buffer's label.
  std::optional<std::int64_t> offset = {};  ///< In bytes, from the start of the argument.
  std::vector<Site> sites = {};
  /// How many times it was seen. The other members describe the first.
  std::uint64_t count = 1;
  /// False if work was left undone because of it.
  bool can_be_suppressed = true;

  bool is_warning() const { return kind == Kind::EqualWrites; }
  /// The report for people, of several lines.
  std::string text() const;
};

/// As JSON and suppression rules spell it, such as "out-of-bounds".
std::string_view name_of(Finding::Kind kind);

/// An array with one object for each finding.
std::string to_json(std::span<const Finding> findings);

/// The checker found faults. The message has the reports of the first few.
class CheckError : public Error {
 public:
  explicit CheckError(std::vector<Finding> findings);

  const std::vector<Finding>& findings() const { return *findings_; }

 private:
  std::shared_ptr<const std::vector<Finding>> findings_;
};

}  // namespace anymetal
