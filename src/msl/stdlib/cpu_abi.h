// What a kernel compiled for the CPU shares with the library that runs it. Both sides include this file.
#pragma once

namespace anymetal::abi {

/// Bundles record this. Raise it with any change to the layout or the meaning of what follows.
constexpr unsigned version = 1;

constexpr unsigned simd_width = 32;

struct Launch {
  void* const* buffers;
  void* const* threadgroup;  ///< Where the memory of each threadgroup parameter starts.
  unsigned threads[3];
  unsigned group_size[3];
  unsigned groups[3];
};

struct Group {
  unsigned position[3];
  unsigned size[3];  ///< Less than the launch's at the edge of the grid.

  Group(const Launch& launch, unsigned long number) {
    for (int axis = 0; axis < 3; ++axis) {
      position[axis] = static_cast<unsigned>(number % launch.groups[axis]);
      number /= launch.groups[axis];
    }
    clip(launch);
  }

  /// Moves to the next group, x fastest.
  void advance(const Launch& launch) {
    for (int axis = 0; axis < 3 && ++position[axis] == launch.groups[axis]; ++axis) position[axis] = 0;
    clip(launch);
  }

 private:
  void clip(const Launch& launch) {
    for (int axis = 0; axis < 3; ++axis) {
      const unsigned left = launch.threads[axis] - position[axis] * launch.group_size[axis];
      size[axis] = left < launch.group_size[axis] ? left : launch.group_size[axis];
    }
  }
};

struct Lane;

/// Does one SIMD-group operation for all lanes in `active`, replacing each one's operand with its result.
using Resolve = void (*)(Lane* simdgroup, unsigned active);

/// Why a lane gives up the processor.
enum class Wait : unsigned { Simdgroup, Threadgroup, PathTooDeep };

/// One thread of a group that runs on fibers.
struct Lane {
  static constexpr unsigned max_depth = 120;

  void (*wait)(Lane*, Wait);
  void* scheduler;
  Resolve resolve;
  void* operand;
  unsigned index;  ///< In the threadgroup.

  /// Where the lane is in the program: path[0] to path[depth], outermost first. Each step has the number of a branch's
  /// arm in its high half, and counts the scopes and SIMD-group operations met in that arm in its low half. Of two
  /// lanes, the one with the lexicographically smaller path is behind, and equal paths execute together.
  unsigned depth;
  unsigned long path[max_depth];
};

static_assert(sizeof(Launch) == 56 && sizeof(Group) == 24 && sizeof(Lane) == 1000, "a new layout needs a new version");

/// A kernel exports one of these, depending on whether its threads ever wait for each other.
using RunGroups = void (*)(const Launch*, unsigned long first, unsigned long end);
using RunLane = void (*)(const Launch*, const Group*, Lane*);
/// It exports this too if it limits the size of its groups.
using MaxThreads = unsigned (*)();

}  // namespace anymetal::abi
