// The Objective-C runtime's selectors and message sending.
#include <mutex>

#include "control.h"
#include "exit_check.h"
#include "method.h"

#if !defined(__x86_64__) || !defined(__linux__)
#error "The Metal emulator needs x86-64 Linux"
#endif

// The senders find the method and jump to it with the caller's arguments untouched. No emulated method takes a
// floating-point argument, so only the integer registers are saved.
asm(R"(
  .pushsection .text
  .macro anymetal_sender name, receiver, selector
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  mov %\receiver, %rdi
  mov %\selector, %rsi
  call anymetal_find_method
  mov %rax, %r11
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  test %r11, %r11
  jz 1f
  jmp *%r11
1:
  xor %eax, %eax
  xor %edx, %edx
  xorps %xmm0, %xmm0
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm
  anymetal_sender objc_msgSend, rdi, rsi
  anymetal_sender objc_msgSend_fpret, rdi, rsi
  anymetal_sender objc_msgSend_stret, rsi, rdx
  .popsection
)");

namespace anymetal::metal_emulator {
namespace {

/// It has a lock of its own, because classes are defined both with and without the Lock.
struct Selectors {
  Selectors() { arm_exit_check(); }

  std::mutex mutex;
  std::unordered_map<std::string, Selector> by_name;
};

Selector* selector_named(const char* name) {
  auto& selectors = immortal<Selectors>();
  const std::lock_guard lock(selectors.mutex);
  return &selectors.by_name.try_emplace(name, Selector{name}).first->second;
}

Implementation find_implementation(const Class& type, const Selector* selector);

bool responds_to_selector(const Handle* receiver, const Selector* /*own*/, const Selector* selector) {
  const Lock lock;
  return find_implementation(*receiver->type, selector) != nullptr;
}

/// metal-cpp asks this when respondsToSelector: says no.
Handle* no_method_signature(const Selector* /*selector*/) {
  return nullptr;
}

const Class& root_class() {
  static const Class& type =
      define_class("NSObject", Lifetime::transient,
                   {method<&Object::retain>("retain"),
                    method<&Object::release>("release"),
                    method<&Object::autorelease>("autorelease"),
                    method<&Object::handle>("init"),
                    method<&no_method_signature>("methodSignatureForSelector:"),
                    {"respondsToSelector:", reinterpret_cast<Implementation>(&responds_to_selector)}});
  return type;
}

Implementation find_implementation(const Class& type, const Selector* selector) {
  for (const Class* owner : {&type, &root_class()}) {
    const auto found = owner->methods.find(selector);
    if (found == owner->methods.end()) continue;
    const Method& method = found->second;
    return method.available == nullptr || method.available() ? method.implementation : nullptr;
  }
  return nullptr;
}

}  // namespace

const Class& define_class(std::string name, Lifetime lifetime, const std::vector<Method>& methods) {
  auto* type = new Class{std::move(name), lifetime};
  for (const Method& method : methods) type->methods.emplace(selector_named(method.selector), method);
  return *type;
}

std::map<std::string, std::uint64_t> call_counts() {
  const Lock lock;
  auto& selectors = immortal<Selectors>();
  const std::lock_guard table_lock(selectors.mutex);
  std::map<std::string, std::uint64_t> counts;
  for (const auto& [name, selector] : selectors.by_name) {
    if (selector.calls > 0) counts[name] = selector.calls;
  }
  return counts;
}

extern "C" Selector* sel_registerName(const char* name) {
  return selector_named(name);
}

/// Null makes the message return zero.
extern "C" [[gnu::used, gnu::visibility("hidden")]] Implementation anymetal_find_method(const Handle* receiver,
                                                                                        Selector* selector) {
  if (receiver == nullptr) return nullptr;
  if (!check(selector != nullptr, Rule::unknown_selector, "a message is sent before metal-cpp is initialised")) {
    return nullptr;
  }
  const Lock lock;
  ++selector->calls;
  const CurrentMethod current(receiver->type->name, selector->name);
  if (receiver->object == nullptr) {
    const bool releases = selector->name == "release" || selector->name == "autorelease";
    report(releases ? Rule::over_release : Rule::dead_object, "the receiver is dead");
    return nullptr;
  }
  const Implementation found = find_implementation(*receiver->type, selector);
  check(found != nullptr, Rule::unknown_selector, "the emulator, or the system that it poses as, has no such method");
  return found;
}

}  // namespace anymetal::metal_emulator
