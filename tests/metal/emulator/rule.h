#pragma once

#include <cstddef>

namespace anymetal::metal_emulator {

/// The ways to misuse Metal that the emulator reports. Other mistakes show as they would on a GPU: as wrong data, as
/// nil or as an NSError.
enum class Rule {
  // Objects
  unknown_selector,     ///< The receiver lacks the method, in the emulator or on the system that it poses as.
  invalid_argument,     ///< An argument is nil, of the wrong class, of another device, or no valid value.
  dead_object,          ///< An object is used after its last release.
  over_release,         ///< An object is released more often than it was retained.
  no_autorelease_pool,  ///< An object is autoreleased on a thread that has no pool.
  leaked_object,        ///< A short-lived object is still alive when the process exits.

  // Memory
  empty_buffer,            ///< A buffer has length zero.
  no_copy_not_page_sized,  ///< A no-copy buffer starts or ends inside a page.
  private_contents,        ///< The CPU asks for the address of Private storage.
  managed_on_ios,          ///< Managed storage is asked for where it does not exist.
  not_managed,             ///< didModifyRange or synchronizeResource names a buffer that is not Managed.
  missing_did_modify,      ///< The GPU reads Managed bytes that the CPU changed without saying so.
  unsynchronized_writes,   ///< The CPU and the GPU both write a Managed buffer with no synchronisation between them.
  out_of_bounds,           ///< An offset or a range lies outside its buffer.

  // Blits
  unaligned_blit,    ///< On macOS, an offset or the size of a copy or fill is no multiple of 4.
  empty_blit,        ///< A copy or fill has no bytes.
  overlapping_copy,  ///< A copy's source and destination overlap.

  // Dispatches
  slot_out_of_range,      ///< A buffer or threadgroup index is above 30.
  inline_bytes_too_long,  ///< setBytes is given more than 4 KB.
  misaligned_argument,    ///< A buffer's offset does not suit the alignment of the parameter's type.
  argument_too_short,     ///< Fewer bytes are bound than the parameter's type has.
  unbound_argument,       ///< Nothing is bound to a parameter that the kernel always uses.
  undeclared_resource,  ///< A value from setBytes points into a buffer that is neither bound nor named in useResource.
  no_pipeline,          ///< A dispatch comes before any pipeline is set.
  empty_dispatch,       ///< A dimension of the grid or of the group is zero.
  too_many_threads,     ///< A group has more threads than its pipeline allows.
  nonuniform_groups,    ///< dispatchThreads is used on a GPU whose groups must all have one size.
  unaligned_threadgroup_memory,  ///< A length of threadgroup memory is no multiple of 16.
  too_much_threadgroup_memory,   ///< Static and dynamic threadgroup memory together exceed the device's.
  unaligned_indirect_offset,     ///< The offset of indirect group counts is no multiple of 4.

  // Command buffers
  changed_after_commit,     ///< A committed command buffer is committed again, or gets a command or a handler.
  encoder_still_open,       ///< A commit, an event or another encoder comes before endEncoding.
  encoder_never_ended,      ///< An encoder is released without endEncoding.
  encoder_already_ended,    ///< An encoder is used after endEncoding.
  wait_before_commit,       ///< waitUntilCompleted is called on a command buffer that is not committed.
  fence_wait_after_update,  ///< An encoder waits for a fence that it has updated.
  unretained_object_died,   ///< An object dies while an unretained command buffer still needs it.
};

inline constexpr std::size_t rule_count = static_cast<std::size_t>(Rule::unretained_object_died) + 1;

}  // namespace anymetal::metal_emulator
