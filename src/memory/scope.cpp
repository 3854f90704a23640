#include <algorithm>
#include <array>
#include <mutex>

#include "anymetal/memory_scope.h"
#include "support/fail.h"

namespace anymetal {
namespace {

void require_name(std::string_view name, std::string_view what) {
  if (name.empty()) fail<ArgumentError>("the name of {} cannot be empty", what);
  if (const std::size_t at = name.find('\0'); at != std::string_view::npos) {
    fail<ArgumentError>("the name of {} cannot hold a NUL, as it does after '{}'", what, name.substr(0, at));
  }
}

void require_names(std::string_view scope, const MemoryScope::Attributes& attributes = {}) {
  require_name(scope, "a memory scope");
  for (const auto& attribute : attributes) require_name(attribute.first, "an attribute");
}

std::string_view type_of(const MemoryScope::Attribute& value) {
  constexpr std::array names{"a bool", "an integer", "a float", "a string"};
  return names.at(value.index());
}

std::string text_of(const MemoryScope::Attribute& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

}  // namespace

struct MemoryScope::State {
  const std::string name;
  Attributes attributes;  ///< Needs the registry's lock.
};

struct MemoryScope::Registry {
  /// It is made on first use and never destroyed, so the order of static objects does not matter.
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  Registry() {
    add("global", {});
    add("shared", {});
    add("shared.dyn", {{"allocation", "single"}});
    add("warp", {{"allocation", "separate"}});
    add("local", {{"allocation", "separate"}});
  }

  /// Also returns whether the scope is new.
  std::pair<MemoryScope, bool> add(std::string_view name, Attributes attributes) {
    require_names(name, attributes);
    const std::lock_guard lock(mutex);
    const auto [entry, is_new] = scopes.emplace(name, State{std::string(name), std::move(attributes)});
    return {MemoryScope(entry->second), is_new};
  }

  std::mutex mutex;
  std::map<std::string, State, std::less<>> scopes;
};

MemoryScope MemoryScope::global() {
  static const MemoryScope scope = get("global");
  return scope;
}

MemoryScope MemoryScope::define(std::string_view name, Attributes attributes) {
  const auto [scope, is_new] = Registry::instance().add(name, std::move(attributes));
  if (!is_new) fail<ArgumentError>("the memory scope '{}' is already defined; define_if_absent allows that", name);
  return scope;
}

MemoryScope MemoryScope::define_if_absent(std::string_view name, Attributes attributes) {
  return Registry::instance().add(name, std::move(attributes)).first;
}

MemoryScope MemoryScope::get(std::string_view name) {
  require_names(name);
  Registry& registry = Registry::instance();
  const std::lock_guard lock(registry.mutex);
  if (const auto found = registry.scopes.find(name); found != registry.scopes.end()) return MemoryScope(found->second);
  std::string known;
  for (const auto& entry : registry.scopes) known += (known.empty() ? "" : ", ") + entry.first;
  fail<ArgumentError>("there is no memory scope '{}'; there are {}", name, known);
}

bool MemoryScope::is_defined(std::string_view name) {
  Registry& registry = Registry::instance();
  const std::lock_guard lock(registry.mutex);
  return registry.scopes.contains(name);
}

std::vector<MemoryScope> MemoryScope::all() {
  Registry& registry = Registry::instance();
  const std::lock_guard lock(registry.mutex);
  std::vector<MemoryScope> scopes;
  scopes.reserve(registry.scopes.size());
  for (auto& entry : registry.scopes) scopes.push_back(MemoryScope(entry.second));
  return scopes;
}

const std::string& MemoryScope::name() const {
  return state_->name;
}

MemoryScope::Attributes MemoryScope::attributes() const {
  const std::lock_guard lock(Registry::instance().mutex);
  return state_->attributes;
}

std::optional<MemoryScope::Attribute> MemoryScope::attribute_like(std::string_view key,
                                                                  const Attribute& example) const {
  const std::lock_guard lock(Registry::instance().mutex);
  const auto found = state_->attributes.find(key);
  if (found == state_->attributes.end()) return std::nullopt;
  if (found->second.index() != example.index()) {
    fail<ArgumentError>("'{}' of the memory scope '{}' should be {}, but is {}: {}", key, name(), type_of(example),
                        type_of(found->second), text_of(found->second));
  }
  return found->second;
}

void MemoryScope::set_attribute(std::string_view key, const Attribute& value) const {
  require_name(key, "an attribute");
  if (key == "allocation")
    fail<ArgumentError>("'allocation' of the memory scope '{}' is fixed when it is defined", name());
  const std::lock_guard lock(Registry::instance().mutex);
  const auto [entry, is_new] = state_->attributes.emplace(key, value);
  if (!is_new && entry->second != value) {
    fail<ArgumentError>("'{}' of the memory scope '{}' is {}, and cannot become {}", key, name(),
                        text_of(entry->second), text_of(value));
  }
}

AllocationProperty MemoryScope::allocation() const {
  constexpr std::array<std::string_view, 3> names{"normal", "single", "separate"};
  const std::string value = attribute<std::string>("allocation").value_or("normal");
  const auto index = std::ranges::find(names, value) - names.begin();
  if (index == std::ssize(names)) {
    fail<ArgumentError>("'allocation' of the memory scope '{}' is '{}', but must be normal, single or separate", name(),
                        value);
  }
  return static_cast<AllocationProperty>(index);
}

}  // namespace anymetal
