#include "models/files/metadata.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "models/files/refusal.h"

namespace anymetal::llm {
namespace {

struct Describe {
  std::string operator()(Metadata::Skipped) const { return "set"; }
  std::string operator()(const Metadata::Section&) const { return "set"; }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const { return fmt::format("{:#}", value); }
  std::string operator()(const std::string& value) const { return quote(value); }
  std::string operator()(const Metadata::Scalar& value) const { return std::visit(*this, value); }
  std::string operator()(const Metadata::List& list) const {
    constexpr std::size_t most_shown = 8;
    std::string text = "[";
    for (std::size_t i = 0; i < std::min(list.size(), most_shown); ++i) text += (i > 0 ? ", " : "") + (*this)(list[i]);
    return text + (list.size() > most_shown ? ", ...]" : "]");
  }
};

std::optional<double> as_number(const Metadata::Scalar& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

bool same(const Metadata::Scalar& a, const Metadata::Scalar& b) {
  return as_number(a) ? as_number(a) == as_number(b) : a == b;
}

}  // namespace

void Metadata::add(const std::string& key, Value value) {
  if (!values_.emplace(key, std::move(value)).second) refuse(file_, "{} is set twice", quote(prefix_ + key));
}

template <class T>
const T* Metadata::scalar(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : std::get_if<T>(std::get_if<Scalar>(&found->second));
}

Metadata::List Metadata::as_list(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return {};
  if (const auto* list = std::get_if<List>(&found->second)) return *list;
  if (const auto* single = std::get_if<Scalar>(&found->second)) return {*single};
  return {Skipped{}};
}

std::int64_t Metadata::count(std::string_view key, std::optional<std::int64_t> fallback) const {
  constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
  if (fallback && !contains(key)) return *fallback;
  const auto* value = scalar<std::int64_t>(key);
  if (value == nullptr || *value < 1 || *value > largest) {
    refuse_value(key, fmt::format("it must be an integer from 1 to {}", largest));
  }
  return *value;
}

double Metadata::number(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !contains(key)) return *fallback;
  double value = 0;
  if (const auto* integer = scalar<std::int64_t>(key)) value = static_cast<double>(*integer);
  if (const auto* real = scalar<double>(key)) value = *real;
  if (!std::isfinite(value) || value <= 0) refuse_value(key, "it must be a positive number");
  return value;
}

bool Metadata::flag(std::string_view key, bool fallback) const {
  if (!contains(key)) return fallback;
  const auto* value = scalar<bool>(key);
  if (value == nullptr) refuse_value(key, "it must be true or false");
  return *value;
}

std::string Metadata::text(std::string_view key, const std::optional<std::string>& fallback) const {
  if (fallback && !contains(key)) return *fallback;
  const auto* value = scalar<std::string>(key);
  if (value == nullptr) refuse_value(key, "it must be a string");
  return *value;
}

std::vector<std::int64_t> Metadata::indices(std::string_view key, std::int64_t limit) const {
  std::vector<std::int64_t> result;
  for (const Scalar& element : as_list(key)) {
    const auto* index = std::get_if<std::int64_t>(&element);
    if (index == nullptr || *index < 0 || *index >= limit) {
      refuse_value(key, fmt::format("it must hold integers from 0 to {}", limit - 1));
    }
    result.push_back(*index);
  }
  return result;
}

const Metadata* Metadata::section(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return nullptr;
  const auto* nested = std::get_if<Section>(&found->second);
  if (nested == nullptr) refuse_value(key, "it must be an object");
  return nested->get();
}

void Metadata::allow_value(std::string_view key, const Scalar& supported) const {
  for (const Scalar& element : as_list(key)) {
    if (!same(element, supported)) refuse_value(key, fmt::format("only {} is implemented", Describe{}(supported)));
  }
}

void Metadata::forbid(std::string_view key) const {
  if (contains(key)) refuse_value(key, "that setting is not implemented");
}

void Metadata::allow_keys(std::string_view prefix, std::initializer_list<std::string_view> known) const {
  for (const auto& [key, value] : values_) {
    if (!key.starts_with(prefix)) continue;
    if (std::find(known.begin(), known.end(), std::string_view(key).substr(prefix.size())) == known.end()) forbid(key);
  }
}

void Metadata::refuse_value(std::string_view key, std::string_view rule) const {
  const auto found = values_.find(key);
  const std::string value = found == values_.end() ? "missing" : std::visit(Describe{}, found->second);
  refuse(file_, "{} is {}, but {}", quote(prefix_ + std::string(key)), value, rule);
}

}  // namespace anymetal::llm
