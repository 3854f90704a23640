#pragma once

#include <cstddef>
#include <stdexcept>
#include <vector>

namespace anymetal::msl {

/// The preprocessor adds the place.
class PreprocessorLimit : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Holds Wave to the budget, and to the limits that keep its own recursion shallow. Wave offers no hook inside a
/// substitution, so work is paid for before it is done. Every call may throw PreprocessorLimit.
///
/// The weight of some tokens is their number, plus a share for their length, which pasting can double.
class ExpansionMeter {
 public:
  struct Call {
    std::size_t definition_weight = 0;
    std::size_t arguments_weight = 0;
    std::size_t heaviest_token = 0;
    std::size_t most_uses = 0;  ///< Of any one parameter.
    std::size_t pastes = 0;
    std::size_t longest_chain = 0;                 ///< Of pastes that make one token.
    std::vector<std::size_t> string_weights = {};  ///< Of each argument that becomes a string.
  };

  static std::size_t weight_of_token(std::size_t bytes) { return 1 + bytes / 16; }

  static void look_for_file(std::size_t bytes);
  static void open_file(std::size_t depth);
  /// Of a file that is opened for the first time.
  void read_token(std::size_t bytes);
  static void read_again(std::size_t tokens, std::size_t bytes);
  static void read_ahead(std::size_t bytes);
  static void keep_token();
  static void define(std::size_t parameters, std::size_t weight);
  /// Of a directive, so far.
  static void require_short(std::size_t tokens, bool is_condition);

  /// `expands` if Wave is going to expand the directive's operand, and then join or evaluate it.
  void start_directive(bool expands);
  void end_operand() { in_operand_ = false; }

  void start_macro(const Call& call);
  /// The arguments are in place, and the result is about to be read again.
  void substituted(std::size_t weight);
  bool is_substituted() const { return !open_.empty() && open_.back().is_substituted; }
  void end_macro(std::size_t weight);

 private:
  struct Open {
    std::size_t most_uses;
    bool is_substituted = false;
  };

  std::size_t tokens_read_ = 0;
  std::size_t bytes_read_ = 0;
  std::vector<Open> open_;
  bool in_operand_ = false;
  std::size_t operand_weight_ = 0;
};

}  // namespace anymetal::msl
