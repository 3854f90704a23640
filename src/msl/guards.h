#pragma once

#include <set>
#include <span>
#include <string_view>

#include "msl/rewriter.h"
#include "msl/selection.h"

namespace anymetal::msl {

/// Puts the markers of stdlib/operators.h beside divisions and shifts.
class Guards {
 public:
  Guards(const Tokens& tokens, std::span<const Selected> selection, Target target);

  /// Does nothing unless the symbol at `i` is an operator that needs a guard.
  void lower(std::size_t i, Rewriter& rewriter) const;

 private:
  bool has_safe_operand(std::size_t i, bool is_shift) const;
  bool ends_with_bit_field(std::size_t end) const;
  std::size_t end_of_operand(std::size_t begin) const;

  const Tokens& tokens_;
  Target target_;
  std::set<std::string_view> bit_fields_;
};

}  // namespace anymetal::msl
