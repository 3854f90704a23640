#include "msl/random_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace anymetal::testing {
namespace {

using Mask = RandomProgram::Mask;
using Lanes = RandomProgram::Lanes;

/// Only the first few functions are called by others, which keeps the inlined code small.
constexpr std::size_t helpers = 3;

template <class F>
Lanes each(Mask active, F f, Lanes result = {}) {
  for (unsigned lane = 0; lane < 32; ++lane) {
    if ((active >> lane & 1) != 0) result[lane] = f(lane);
  }
  return result;
}

template <class Predicate>
Mask where(Mask active, Predicate holds) {
  Mask mask = 0;
  each(active, [&](unsigned lane) { return mask |= holds(lane) ? 1U << lane : 0; });
  return mask;
}

Mask nonzero(const Lanes& values, Mask active) {
  return where(active, [&](unsigned lane) { return values[lane] != 0; });
}

}  // namespace

RandomProgram::RandomProgram(unsigned seed, std::size_t functions) : random_(seed) {
  while (functions_.size() < functions) {
    Statement body = block({.depth = functions_.size() < helpers ? 1 : 3});
    source_ += fmt::format("uint f{}(uint v, uint lane) {{\n{}\nreturn v;\n}}\n", functions_.size(), body.text);
    functions_.push_back(std::move(body));
  }
}

Lanes RandomProgram::call(std::size_t function, const Lanes& v, Mask active) const {
  Frame frame{.v = v};
  functions_[function].execute(frame, active);
  return frame.v;
}

RandomProgram::Expression RandomProgram::leaf() {
  const unsigned factor = pick(1000) * 2 + 1;
  return {fmt::format("((v + lane) * {}u >> 3)", factor), [=](const Lanes& v, Mask active) {
            return each(active, [&](unsigned lane) { return (v[lane] + lane) * factor >> 3; });
          }};
}

RandomProgram::Expression RandomProgram::simd_operation(int depth) {
  const Expression operand = expression(depth - 1);
  const unsigned kind = pick(5);
  const char* forms[] = {"simd_sum({})", "simd_max({})", "simd_prefix_exclusive_sum({})", "simd_broadcast_first({})",
                         "uint(ulong(simd_ballot(({}) & 1)))"};
  return {fmt::format(fmt::runtime(forms[kind]), operand.text), [=](const Lanes& v, Mask active) {
            const Lanes x = operand.evaluate(v, active);
            return each(active, [&](unsigned lane) {
              if (kind == 3) return x[static_cast<std::size_t>(std::countr_zero(active))];
              if (kind == 4) return where(active, [&](unsigned other) { return (x[other] & 1) != 0; });
              std::uint32_t total = 0;
              each(kind == 2 ? active & ((1U << lane) - 1) : active,
                   [&](unsigned other) { return total = kind == 1 ? std::max(total, x[other]) : total + x[other]; });
              return total;
            });
          }};
}

RandomProgram::Expression RandomProgram::condition(int depth) {
  if (depth > 0 && pick(3) == 0) {
    const Expression a = condition(depth - 1);
    const Expression b = condition(depth);
    const bool is_and = pick(2) == 0;
    return {fmt::format("({} {} {})", a.text, is_and ? "&&" : "||", b.text), [=](const Lanes& v, Mask active) {
              const Lanes left = a.evaluate(v, active);
              const Mask undecided = is_and ? nonzero(left, active) : active & ~nonzero(left, active);
              const Lanes right = b.evaluate(v, undecided);
              return each(undecided, [&](unsigned lane) { return right[lane]; }, left);
            }};
  }
  const Expression value = expression(depth);
  const unsigned limit = 1 + pick(4);
  return {fmt::format("({} + lane) % 5 < {}", value.text, limit), [=](const Lanes& v, Mask active) {
            const Lanes x = value.evaluate(v, active);
            return each(active, [&](unsigned lane) { return (x[lane] + lane) % 5 < limit; });
          }};
}

RandomProgram::Expression RandomProgram::expression(int depth) {
  const unsigned kind = depth <= 0 ? 0 : pick(8);
  if (kind == 0) return leaf();
  if (kind == 1) {
    const Expression test = condition(depth - 1);
    const Expression a = simd_operation(depth - 1);
    const Expression b = expression(depth - 1);
    return {fmt::format("({} ? {} : {})", test.text, a.text, b.text), [=](const Lanes& v, Mask active) {
              const Mask taken = nonzero(test.evaluate(v, active), active);
              const Lanes x = a.evaluate(v, taken);
              return each(taken, [&](unsigned lane) { return x[lane]; }, b.evaluate(v, active & ~taken));
            }};
  }
  if (kind == 2) {
    const Expression a = expression(depth - 1);
    const Expression b = expression(depth - 1);
    return {fmt::format("min({}, {})", a.text, b.text), [=](const Lanes& v, Mask active) {
              const Lanes x = a.evaluate(v, active);
              const Lanes y = b.evaluate(v, active);
              return each(active, [&](unsigned lane) { return std::min(x[lane], y[lane]); });
            }};
  }
  if (kind == 3 && functions_.size() >= helpers) {
    const std::size_t function = pick(helpers);
    return {fmt::format("f{}(v, lane)", function),
            [this, function](const Lanes& v, Mask active) { return call(function, v, active); }};
  }
  return simd_operation(depth);
}

RandomProgram::Statement RandomProgram::block(Place place) {
  std::vector<Statement> statements(1 + pick(2));
  std::string text;
  for (Statement& next : statements) text += (next = statement(place)).text + "\n";
  return {"{\n" + text + "}", [=](Frame& frame, Mask active) {
            for (const Statement& next : statements) active = next.execute(frame, active);
            return active;
          }};
}

RandomProgram::Statement RandomProgram::statement(Place place) {
  const unsigned kind = place.depth-- <= 0 ? 0 : pick(7);
  if (kind == 1 || kind == 2) return loop(place);
  if (kind == 3) return switch_statement(place);
  if (kind >= 4) {
    const Expression test = condition(1);
    const Statement then = kind == 4 ? block(place) : jump(place);
    const Statement otherwise = statement(place);
    const bool has_else = pick(2) == 0;
    return {fmt::format("if ({}) {}{}", test.text, then.text, has_else ? " else " + otherwise.text : ""),
            [=](Frame& frame, Mask active) {
              const Mask taken = nonzero(test.evaluate(frame.v, active), active);
              const Mask after = then.execute(frame, taken);
              return after | (has_else ? otherwise.execute(frame, active & ~taken) : active & ~taken);
            }};
  }
  const Expression value = expression(2);
  Statement update{fmt::format("v = v * 3 + {};", value.text), [=](Frame& frame, Mask active) {
                     const Lanes x = value.evaluate(frame.v, active);
                     frame.v = each(active, [&](unsigned lane) { return frame.v[lane] * 3 + x[lane]; }, frame.v);
                     return active;
                   }};
  if (pick(3) != 0) return update;
  const Expression test = condition(0);
  const Statement leave = jump(place);
  return {fmt::format("{{ if ({}) {} {} }}", test.text, leave.text, update.text), [=](Frame& frame, Mask active) {
            const Mask leaving = nonzero(test.evaluate(frame.v, active), active);
            leave.execute(frame, leaving);
            return update.execute(frame, active & ~leaving);
          }};
}

RandomProgram::Statement RandomProgram::jump(Place place) {
  const unsigned kind = pick(5);
  const bool breaks = kind < 2 && place.can_break;
  const bool continues = kind > 2 && place.can_continue;
  const Expression value = pick(2) == 0 ? leaf() : simd_operation(1);
  return {fmt::format("{{ v ^= {}; {}; }}", value.text,
                      breaks      ? "break"
                      : continues ? "continue"
                                  : "return v"),
          [=](Frame& frame, Mask active) {
            const Lanes x = value.evaluate(frame.v, active);
            frame.v = each(active, [&](unsigned lane) { return frame.v[lane] ^ x[lane]; }, frame.v);
            if (breaks) frame.broken |= active;
            if (continues) frame.continued |= active;
            return Mask{0};
          }};
}

RandomProgram::Statement RandomProgram::loop(Place place) {
  const Expression count = expression(1);
  const Statement body = block({place.depth, true, true});
  const unsigned kind = pick(3);
  const char* forms[] = {"for (uint i = 0; i < ({0} + lane) % 4; ++i) {1}",
                         "{{ uint i = 0; while (i++ < ({0} + lane) % 4) {1} }}",
                         "{{ uint i = 1; do {1} while (i++ < ({0} + lane) % 4); }}"};
  return {fmt::format(fmt::runtime(forms[kind]), count.text, body.text), [=](Frame& frame, Mask active) {
            const Mask outer_broken = std::exchange(frame.broken, 0);
            const Mask outer_continued = std::exchange(frame.continued, 0);
            Mask finished = 0;
            for (unsigned i = 0; active != 0; ++i) {
              if (kind != 2 || i > 0) {
                const Lanes x = count.evaluate(frame.v, active);
                finished |= where(active, [&](unsigned lane) { return i >= (x[lane] + lane) % 4; });
              }
              active = body.execute(frame, active & ~finished);
              active |= std::exchange(frame.continued, 0);
            }
            frame.continued = outer_continued;
            return finished | std::exchange(frame.broken, outer_broken);
          }};
}

// No case falls into the next: MSL does not say whether such lanes join those that jumped there.
RandomProgram::Statement RandomProgram::switch_statement(Place place) {
  const Expression selector = expression(1);
  const Statement first = statement({place.depth, true, place.can_continue});
  const Statement second = statement({place.depth, true, place.can_continue});
  return {fmt::format("switch (({} + lane) % 4) {{\ncase 2: case 0: {} break;\ncase 1: {}\n}}", selector.text,
                      first.text, second.text),
          [=](Frame& frame, Mask active) {
            const Mask outer_broken = std::exchange(frame.broken, 0);
            const Lanes x = selector.evaluate(frame.v, active);
            const auto with = [&](unsigned value) {
              return where(active, [&](unsigned lane) { return (x[lane] + lane) % 4 == value; });
            };
            Mask after = with(3) | first.execute(frame, with(0) | with(2));
            after |= second.execute(frame, with(1));
            return after | std::exchange(frame.broken, outer_broken);
          }};
}

}  // namespace anymetal::testing
