#include "memory/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace anymetal::memory {
namespace {

constexpr std::uint64_t out_of_reach = std::numeric_limits<std::uint64_t>::max();
constexpr std::size_t failures_per_attempt = 100;
constexpr double fading = 0.9;

}  // namespace

Search::Search(const Part& part)
    : boxes_(part.boxes),
      loads_(part.loads),
      neighbours_(boxes_.size()),
      members_(loads_.size()),
      crowding_(boxes_.size()),
      failures_(loads_.size()),
      order_(boxes_.size()),
      ranks_(boxes_.size()),
      witnesses_(loads_.size()) {
  const auto peak = static_cast<double>(std::ranges::max(loads_));
  for (std::uint32_t i = 0; i < boxes_.size(); ++i) {
    for (std::uint32_t j = i + 1; j < boxes_.size() && boxes_[i].overlaps(boxes_[j]); ++j) {
      neighbours_[i].push_back(j);
      neighbours_[j].push_back(i);
    }
    for (std::size_t section = boxes_[i].begin; section < boxes_[i].end; ++section) {
      members_[section].push_back(i);
      witnesses_[section] = i;
      crowding_[i] = std::max(crowding_[i], static_cast<double>(loads_[section]) / peak);
    }
    work_ += 4 * (neighbours_[i].size() + boxes_[i].end - boxes_[i].begin);
  }
}

Search::Outcome Search::attempt(std::uint64_t capacity, std::mt19937_64& random, std::uint64_t& work) {
  order_boxes(random);
  levels_.assign(boxes_.size(), 0);
  states_.assign(boxes_.size(), State::Open);
  open_levels_.assign(boxes_.size(), 0);
  placed_ = 0;
  left_ = loads_;
  changes_.clear();
  decisions_.clear();

  Outcome outcome = Outcome::Found;
  for (std::size_t failures = 0; placed_ < boxes_.size() && outcome == Outcome::Found;) {
    const std::uint32_t box = lowest_open_box();
    if (states_[box] == State::Open && has_room(levels_[box], capacity)) {
      decisions_.push_back({box, changes_.size(), true});
      place(box);
    } else if (++failures > failures_per_attempt) {
      outcome = Outcome::GaveUp;
    } else if (!turn_back()) {
      outcome = Outcome::Impossible;
    }
  }
  work += std::exchange(work_, 0);
  return outcome;
}

/// Of boxes at one level, the long, large and troublesome go first. What counts how much varies between attempts.
void Search::order_boxes(std::mt19937_64& random) {
  std::vector<double> failures_before(failures_.size() + 1);
  std::partial_sum(failures_.begin(), failures_.end(), failures_before.begin() + 1);
  for (double& count : failures_) count *= fading;

  const double length_weight = fraction(random);
  const double size_weight = 0.5 * fraction(random);
  const double crowding_weight = 20 * fraction(random);
  std::vector<double> priorities(boxes_.size());
  for (std::size_t i = 0; i < boxes_.size(); ++i) {
    const Box& box = boxes_[i];
    priorities[i] = std::log(1 + failures_before[box.end] - failures_before[box.begin]) +
                    length_weight * std::log(box.end - box.begin) + size_weight * std::log(box.size) +
                    crowding_weight * crowding_[i] + 0.5 * fraction(random);
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, std::greater(), [&](std::uint32_t box) { return priorities[box]; });
  for (std::uint32_t rank = 0; rank < order_.size(); ++rank) ranks_[order_[rank]] = rank;
  work_ += 50 * boxes_.size();
}

/// Any box if none is open.
std::uint32_t Search::lowest_open_box() {
  work_ += open_levels_.size() / 2;
  std::size_t best = 0;
  std::uint64_t lowest = out_of_reach;
  for (std::size_t rank = 0; rank < open_levels_.size(); ++rank) {
    if (open_levels_[rank] < lowest) [[unlikely]] {
      lowest = open_levels_[rank];
      best = rank;
    }
  }
  return order_[best];
}

/// Whether, in each section, some box can start low enough for all that is left to fit. None starts below `floor`.
bool Search::has_room(std::uint64_t floor, std::uint64_t capacity) {
  for (std::size_t section = 0; section < left_.size(); ++section) {
    ++work_;
    if (left_[section] == 0) continue;
    const auto starts_low = [&](std::uint32_t box) {
      return states_[box] != State::Placed && levels_[box] + left_[section] <= capacity;
    };
    if (floor + left_[section] <= capacity) {
      if (starts_low(witnesses_[section])) continue;
      const std::vector<std::uint32_t>& members = members_[section];
      const auto witness = std::ranges::find_if(members, starts_low);
      work_ += static_cast<std::uint64_t>(witness - members.begin());
      if (witness != members.end()) {
        witnesses_[section] = *witness;
        continue;
      }
    }
    ++failures_[section];
    return false;
  }
  return true;
}

void Search::place(std::uint32_t box) {
  change(box, levels_[box], State::Placed);
  ++placed_;
  const auto& [begin, end, size, alignment, item] = boxes_[box];
  for (std::size_t section = begin; section < end; ++section) left_[section] -= size;
  for (const std::uint32_t other : neighbours_[box]) {
    if (states_[other] == State::Placed) continue;
    const std::uint64_t level = boxes_[other].aligned(levels_[box] + size);
    if (level >= levels_[other]) change(other, level, State::Open);
  }
  work_ += neighbours_[box].size() + end - begin;
}

/// Returns false if there is nothing that the box could rest on.
bool Search::defer(std::uint32_t box) {
  std::uint64_t lowest_top = out_of_reach;
  for (const std::uint32_t other : neighbours_[box]) {
    if (states_[other] == State::Placed) continue;
    lowest_top = std::min(lowest_top, std::max(levels_[other], levels_[box]) + boxes_[other].size);
  }
  work_ += neighbours_[box].size();
  if (lowest_top != out_of_reach) change(box, boxes_[box].aligned(lowest_top), State::Deferred);
  return lowest_top != out_of_reach;
}

void Search::change(std::uint32_t box, std::uint64_t level, State state) {
  changes_.push_back({std::exchange(levels_[box], level), box, std::exchange(states_[box], state)});
  open_levels_[ranks_[box]] = state == State::Open ? level : out_of_reach;
  work_ += 4;
}

void Search::undo_until(std::size_t changes) {
  for (; changes_.size() > changes; changes_.pop_back()) {
    const auto [level, box, state] = changes_.back();
    if (states_[box] == State::Placed) {
      --placed_;
      const Box& lifted = boxes_[box];
      for (std::size_t section = lifted.begin; section < lifted.end; ++section) left_[section] += lifted.size;
    }
    levels_[box] = level;
    states_[box] = state;
    open_levels_[ranks_[box]] = state == State::Open ? level : out_of_reach;
  }
}

/// Defers the last box that was placed and can be deferred. Returns false if there is none.
bool Search::turn_back() {
  for (; !decisions_.empty(); decisions_.pop_back()) {
    Decision& last = decisions_.back();
    undo_until(last.changes_before);
    if (std::exchange(last.is_placed, false) && defer(last.box)) return true;
  }
  return false;
}

}  // namespace anymetal::memory
