#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace anymetal::testing {

/// Random MSL functions `uint fN(uint v, uint lane)` with SIMD-group operations under every kind of divergence, and an
/// interpreter that runs them as a GPU does: all lanes in lock step, under a mask.
class RandomProgram {
 public:
  using Mask = std::uint32_t;
  using Lanes = std::array<std::uint32_t, 32>;

  RandomProgram(unsigned seed, std::size_t functions);

  const std::string& source() const { return source_; }
  Lanes call(std::size_t function, const Lanes& v, Mask active) const;

 private:
  struct Frame {
    Lanes v{};
    Mask broken = 0;
    Mask continued = 0;
  };

  struct Expression {
    std::string text;
    std::function<Lanes(const Lanes& v, Mask active)> evaluate;
  };

  struct Statement {
    std::string text;
    /// Returns the lanes that go on to the next statement.
    std::function<Mask(Frame&, Mask active)> execute;
  };

  struct Place {
    int depth = 0;
    bool can_break = false;
    bool can_continue = false;
  };

  unsigned pick(unsigned choices) { return random_() % choices; }
  Expression leaf();
  Expression simd_operation(int depth);
  Expression condition(int depth);
  Expression expression(int depth);
  Statement block(Place place);
  Statement statement(Place place);
  Statement jump(Place place);
  Statement loop(Place place);
  Statement switch_statement(Place place);

  std::mt19937 random_;
  std::vector<Statement> functions_;
  std::string source_;
};

}  // namespace anymetal::testing
