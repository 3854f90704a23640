#pragma once

#include <random>

#include "memory/parts.h"

namespace anymetal::memory {

/// Looks for a packing of one part within a capacity, by depth-first search.
///
/// Any packing can be pushed down until each box rests on another or on the floor. So the search builds from the bottom
/// up: it takes the lowest box, and either places it there or decides that it rests on a box that is not placed yet. It
/// turns back when some section has more bytes left to place than room above them.
///
/// An early wrong turn is too costly to undo, so each attempt is short. Sections that made one fail move their boxes
/// forward in the next.
class Search {
 public:
  /// Its memory, and the time of an attempt, grow as the square of this.
  static constexpr std::size_t most_boxes = 2048;

  enum class Outcome : std::uint8_t { Found, Impossible, GaveUp };

  explicit Search(const Part& part);

  /// Adds to `work` about one for each box or section that it looks at.
  Outcome attempt(std::uint64_t capacity, std::mt19937_64& random, std::uint64_t& work);
  /// After an attempt that found them.
  const Offsets& offsets() const { return levels_; }

 private:
  enum class State : std::uint8_t { Open, Deferred, Placed };
  struct Change {
    std::uint64_t level;
    std::uint32_t box;
    State state;
  };
  struct Decision {
    std::uint32_t box;
    std::size_t changes_before;
    bool is_placed;
  };

  void order_boxes(std::mt19937_64& random);
  std::uint32_t lowest_open_box();
  bool has_room(std::uint64_t floor, std::uint64_t capacity);
  void place(std::uint32_t box);
  bool defer(std::uint32_t box);
  void change(std::uint32_t box, std::uint64_t level, State state);
  void undo_until(std::size_t changes);
  bool turn_back();

  const std::vector<Box>& boxes_;
  const std::vector<std::uint64_t>& loads_;
  std::vector<std::vector<std::uint32_t>> neighbours_;  ///< By box.
  std::vector<std::vector<std::uint32_t>> members_;     ///< By section.
  std::vector<double> crowding_;                        ///< By box: its fullest section, over the fullest of all.
  std::vector<double> failures_;                        ///< By section; they fade.

  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> ranks_;
  Offsets levels_;  ///< Of a box that is not placed, the lowest offset that it can get.
  std::vector<State> states_;
  std::vector<std::uint64_t> open_levels_;  ///< By rank, and all ones unless the box is open. It is quick to scan.
  std::size_t placed_ = 0;
  std::vector<std::uint64_t> left_;       ///< By section, the bytes that are not placed.
  std::vector<std::uint32_t> witnesses_;  ///< By section, the box that last showed it to have room.
  std::vector<Change> changes_;
  std::vector<Decision> decisions_;
  std::uint64_t work_ = 0;
};

/// From 0 up to 1. The standard's distributions differ between libraries.
inline double fraction(std::mt19937_64& random) {
  return static_cast<double>(random() >> 11) * 0x1p-53;
}

}  // namespace anymetal::memory
