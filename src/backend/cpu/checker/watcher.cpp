#include "backend/cpu/checker/watcher.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace anymetal::cpu {
namespace {

/// A thread that searches for a value past the end of its buffer would never stop.
constexpr std::uint32_t most_invalid_reads = 1U << 20;

abi::Filling filling_of(const TypeLayout& type) {
  switch (type.kind) {
    case TypeLayout::Kind::Scalar:
      return {};
    case TypeLayout::Kind::Vector:
      return {type.size, type.count * size_of(type.scalar)};
    case TypeLayout::Kind::Array:
      return filling_of(type.fields[0].type);
    case TypeLayout::Kind::Struct:
      return {type.alignment, 1};
    default:
      return {1, 0};
  }
}

Role role_of(abi::Touch kind) {
  constexpr std::array roles{Role::Read, Role::Write, Role::AtomicRead, Role::AtomicWrite, Role::AtomicWrite};
  return roles[static_cast<std::size_t>(kind)];
}

}  // namespace

template <class Call>
void Watcher::serve(abi::Checker* checker, const Call& call) {
  auto& self = static_cast<Watcher&>(*checker);
  // A SIMD-group function works on the variables of all its lanes, and on nothing else.
  if (self.is_resolving_) return;
  try {
    if (!self.has_given_up_ && call(self)) return;
  } catch (...) {
    self.failure_ = std::current_exception();
    self.has_given_up_ = true;
  }
  self.in_matrix = false;
  self.races_.excuse_unwritten_memory();
  // The kernel's frames have no unwind tables that could be trusted, and nothing to destroy.
  _longjmp(*self.lanes_[self.lane->index].exit, 1);
}

Watcher::Watcher(const Job& job) : abi::Checker{}, job_(job) {
  touch = [](Checker* checker, abi::Touch kind, const volatile void* address, unsigned long size, auto* frame) {
    serve(checker,
          [&](Watcher& self) { return self.on_touch(kind, reinterpret_cast<std::uintptr_t>(address), size, frame); });
  };
  misaligned = [](Checker* checker, const void* address, unsigned long alignment, const abi::Frame* frame) {
    serve(checker, [&](Watcher& self) {
      self.on_misaligned(reinterpret_cast<std::uintptr_t>(address), alignment, frame);
      return true;
    });
  };
  stop = [](Checker* checker, abi::Stop kind, unsigned memory_flags, const abi::Frame* frame) {
    serve(checker, [&](Watcher& self) {
      self.on_stop(kind, memory_flags, frame);
      return true;
    });
  };
  place = [](Checker* checker, const abi::ThreadgroupVariable& variable) {
    void* address = nullptr;
    serve(checker, [&](Watcher& self) {
      address = self.on_place(variable);
      return true;
    });
    return address;
  };

  for (const Region& region : job.memory.regions()) {
    if (region.has_margin()) in_windows_.push_back(&region);
  }
  // A window that several arguments share can be written if any of them can.
  std::ranges::stable_partition(in_windows_, &Region::is_writable);
  std::ranges::copy(job.memory.addresses(), arguments_.buffers.begin());
  for (std::size_t i = 0; i < job.threadgroup_bytes.size(); ++i) {
    const ParameterInfo& parameter = job.info.threadgroup[i];
    arguments_.threadgroup.at(i) = add_threadgroup_memory({.name = parameter.name,
                                                           .size = job.threadgroup_bytes[i],
                                                           .is_unbound = job.threadgroup_bytes[i] == 0,
                                                           .filling = filling_of(parameter.type)});
  }
  abi::CheckedLaunch& launch = arguments_.launch;
  launch.buffers = arguments_.buffers.data();
  launch.threadgroup = arguments_.threadgroup.data();
  launch.checker = this;
  std::ranges::copy(job.grid.threads, launch.threads);
  std::ranges::copy(job.grid.group_size, launch.group_size);
  std::ranges::copy(job.grid.groups, launch.groups);
}

void* Watcher::add_threadgroup_memory(Region region) {
  region.place_in(windows_.emplace_back(region.size));
  region.identity = region.begin;
  region.is_writable = region.is_threadgroup = region.may_race = true;
  in_windows_.push_back(&regions_.emplace_back(region));
  return windows_.back().data();
}

void Watcher::run(std::uint64_t first_group, std::uint64_t end_group) {
  thread_local const auto scheduler = std::make_unique<LaneScheduler>(abi::checked_stack_size);
  abi::Group& group = arguments_.group.emplace(arguments_.launch, first_group);
  for (; first_group < end_group && !has_given_up_; ++first_group, group.advance(arguments_.launch)) {
    group_ = static_cast<std::uint32_t>(first_group + 1);
    races_.start_group(group.size[0] * group.size[1] * group.size[2]);
    scheduler->run(run_lane, arguments_.launch, group, this);
    races_.settle();
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Watcher::absorb(Watcher& other) {
  for (const Fault& fault : other.faults_.all()) faults_.add(fault);
  races_.absorb(other.races_, job_.memory.regions());
}

void Watcher::run_lane(const abi::Launch* launch, const abi::Group* group, abi::Lane* lane) {
  auto& self = static_cast<Watcher&>(*static_cast<const abi::CheckedLaunch*>(launch)->checker);
  std::jmp_buf exit;
  self.lanes_[lane->index] = {.exit = &exit};
  self.lane = lane;
  if (_setjmp(exit) == 0) self.job_.code(launch, group, lane);
}

bool Watcher::on_touch(abi::Touch kind, std::uintptr_t address, std::size_t size, const abi::Frame* frame) {
  if (size == 0) return true;
  const Role role = role_of(kind);
  const Region* region = region_at(address, size, is_write(role));
  if (region == nullptr && is_the_kernels_own(address, size, is_write(role))) return true;
  if (region == nullptr || !region->holds(address, size) || (is_write(role) && !region->is_writable)) {
    return on_invalid(region, role, address, size, frame);
  }
  if (role != Role::Read && role != Role::Write && address % size != 0) {
    // Some processors trap on such an atomic.
    faults_.add({.kind = Finding::Kind::Misaligned,
                 .party = {role, stamp_at(frame)},
                 .region = *region,
                 .offset = static_cast<std::int64_t>(address - region->begin),
                 .size = size,
                 .ended_thread = true});
    return false;
  }
  const bool needs_value = !is_write(role) || kind == abi::Touch::AtomicUpdate;
  if (region->may_race) races_.see({region, address, size, role, stamp_at(frame), needs_value});
  return true;
}

bool Watcher::on_invalid(const Region* region, Role role, std::uintptr_t address, std::size_t size,
                         const abi::Frame* frame) {
  Fault fault{.kind = Finding::Kind::OutOfBounds, .party = {role, stamp_at(frame)}, .size = size};
  if (region != nullptr) {
    fault.region = *region;
    if (region->holds(address, size)) fault.kind = Finding::Kind::ReadOnly;
    if (region->is_unbound) fault.kind = Finding::Kind::Unbound;
  }
  fault.offset = static_cast<std::int64_t>(address - fault.region.begin);
  has_given_up_ = ++lanes_[lane->index].invalid_reads == most_invalid_reads;
  // Going on finds more, and gives right results where the value is unused.
  const bool is_harmless = role == Role::Read && fault.region.has_margin() && region->reaches(address + size);
  fault.ended_thread = !is_harmless || has_given_up_;
  faults_.add(fault);
  return !fault.ended_thread;
}

void Watcher::on_misaligned(std::uintptr_t address, std::size_t alignment, const abi::Frame* frame) {
  // A thread's own variables are registers on a GPU, and any other address is reported when it is used.
  const Region* region = region_at(address, 1, false);
  if (region == nullptr || !region->holds(address, 1)) return;
  faults_.add({.kind = Finding::Kind::Misaligned,
               .party = {.stamp = stamp_at(frame)},
               .region = *region,
               .offset = static_cast<std::int64_t>(address - region->begin),
               .size = alignment});
}

void Watcher::on_stop(abi::Stop kind, unsigned memory_flags, const abi::Frame* frame) {
  if (kind != abi::Stop::ThreadgroupBarrier) {
    lanes_[lane->index].memory_flags = memory_flags;
    lanes_[lane->index].stop = kind;
    return;
  }
  const Stamp stamp = stamp_at(frame);
  if (!first_at_barrier_) {
    first_at_barrier_ = stamp;
    barrier_flags_ = memory_flags;
  }
  barrier_flags_ &= memory_flags;
  if (stamp.site == first_at_barrier_.site) return;
  faults_.add(
      {.kind = Finding::Kind::DivergentBarrier, .party = {.stamp = stamp}, .earlier = {.stamp = first_at_barrier_}});
}

void* Watcher::on_place(const abi::ThreadgroupVariable& variable) {
  for (const auto& [identity, address] : variables_) {
    if (identity == variable.identity) return address;
  }
  void* address = add_threadgroup_memory({.name = variable.name, .size = variable.size, .filling = variable.filling});
  variables_.emplace_back(variable.identity, address);
  return address;
}

void Watcher::resolve(abi::Lane* simdgroup, std::uint32_t active, abi::Resolve operation) {
  is_resolving_ = true;
  operation(simdgroup, active);
  is_resolving_ = false;

  std::optional<abi::Stop> kind;
  unsigned memory_flags = ~0U;
  for (std::uint32_t rest = active; rest != 0; rest &= rest - 1) {
    LaneState& state = lanes_[simdgroup->index + std::countr_zero(rest)];
    kind = std::exchange(state.stop, std::nullopt);
    memory_flags &= std::exchange(state.memory_flags, 0);
  }
  // The translator adds that wait, so it promises nothing on a Mac.
  if (kind == abi::Stop::CatchUp) return;
  try {
    races_.settle();
    const unsigned width = kind == abi::Stop::QuadFunction ? 4 : abi::simd_width;
    for (unsigned first = 0; first < abi::simd_width; first += width) {
      const std::uint32_t lanes = active & (~0U >> (abi::simd_width - width) << first);
      if (lanes != 0) races_.order().meet(simdgroup->index / abi::simd_width, lanes, memory_flags);
    }
  } catch (...) {
    failure_ = std::current_exception();
    has_given_up_ = true;
  }
}

void Watcher::leave_barrier() {
  if (!std::exchange(first_at_barrier_, {})) return;
  try {
    races_.settle();
    races_.order().pass_threadgroup_barrier(barrier_flags_);
  } catch (...) {
    failure_ = std::current_exception();
    has_given_up_ = true;
  }
}

const Region* Watcher::region_at(std::uintptr_t address, std::size_t size, bool writes) const {
  for (const Region* region : in_windows_) {
    if (region->reaches(address)) return region;
  }
  // The others may overlap, and any one that allows the access will do.
  const Region* nearest = nullptr;
  for (const Region& region : job_.memory.regions()) {
    if (!region.reaches(address)) continue;
    if (region.holds(address, size) && (region.is_writable || !writes)) return &region;
    nearest = &region;
  }
  return nearest;
}

bool Watcher::is_the_kernels_own(std::uintptr_t address, std::size_t size, bool writes) const {
  return address == reinterpret_cast<std::uintptr_t>(lane_variable) ||
         (!writes && address - reinterpret_cast<std::uintptr_t>(&arguments_) < sizeof(arguments_)) ||
         job_.image.allows(address, size, writes);
}

Stamp Watcher::stamp_at(const abi::Frame* frame) {
  std::uint64_t hash = 1;
  job_.sites.walk(frame, [&](std::uintptr_t call) { hash = std::rotl(hash ^ call, 23) * 0x9E3779B97F4A7C15U; });
  KnownSite& known = known_sites_[(hash >> 40) % known_sites_.size()];
  if (known.number == 0 || known.hash != hash) known = {hash, job_.sites.number_of(frame)};
  return {.group = group_,
          .time = races_.order().now(),
          .site = known.number,
          .lane = lane->index,
          .in_matrix = in_matrix ? 1U : 0U};
}

}  // namespace anymetal::cpu
