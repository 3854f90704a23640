#include "runtime/flush_ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <iterator>

namespace anymetal::runtime {

void FlushLedger::note_mapping(std::byte* host, bool is_second_copy) {
  if (host_ != nullptr || size_ == 0) return;
  // What an earlier owner left could equal what the host is about to write, and hide that.
  if (is_second_copy) std::memset(host, 0xCD, size_);
  agreed_.assign(host, host + size_);
  host_ = host;
  is_second_copy_ = is_second_copy;
}

void FlushLedger::note_marking(Range range) {
  if (!range.empty()) std::memcpy(agreed_.data() + range.begin, host_ + range.begin, range.end - range.begin);
}

void FlushLedger::note_command_writes(Range range) {
  written_.join(written_.cut(range.begin, range.end)) = true;
  has_unseen_writes_ = true;
}

void FlushLedger::note_flush_or_invalidation(Range range) {
  if (range.empty()) return;
  note_marking(range);
  written_.join(written_.cut(range.begin, range.end)) = false;
  has_unseen_writes_ = false;
  suspicion_.reset();
}

std::optional<Finding> FlushLedger::find_unflushed(Range range) {
  if (host_ == nullptr || range.empty()) return std::nullopt;
  const auto run = written_.cut(range.begin, range.end);
  for (auto segment = run.first; segment != run.past; ++segment) {
    if (segment->second && !is_second_copy_) continue;
    std::byte* const end = host_ + std::next(segment)->first;
    const std::byte* changed = std::mismatch(host_ + segment->first, end, agreed_.data() + segment->first).first;
    if (changed == end) continue;
    return Finding{.kind = Finding::Kind::MissingFlush,
                   .summary = fmt::format("missing flush: a command uses {}, whose managed memory the host changed at "
                                          "offset {} and did not flush",
                                          name_, changed - host_),
                   .argument = label_,
                   .offset = changed - host_};
  }
  return std::nullopt;
}

bool FlushLedger::note_look(Range range) {
  if (!has_unseen_writes_ || suspicion_ || range.empty()) return false;
  for (const auto& [start, is_written] : written_.cut(range.begin, range.end)) {
    if (!is_written) continue;
    suspicion_ = {.kind = Finding::Kind::MissingInvalidate,
                  .summary = fmt::format("missing invalidate: the host reads {}, whose managed memory is stale from "
                                         "offset {}, because a command wrote it",
                                         name_, start),
                  .argument = label_,
                  .offset = static_cast<std::int64_t>(start)};
    return true;
  }
  return false;
}

std::optional<Finding> FlushLedger::take_suspicion() {
  if (suspicion_) has_unseen_writes_ = false;
  return std::exchange(suspicion_, std::nullopt);
}

}  // namespace anymetal::runtime
