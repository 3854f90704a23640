// The classes that a caller can look up by name.
#include <map>
#include <string_view>

#include "autorelease_pool.h"
#include "capture.h"
#include "compile_options.h"
#include "foundation.h"
#include "function.h"
#include "method.h"
#include "system.h"

namespace anymetal::metal_emulator {
namespace {

std::vector<Method> class_methods(std::string_view name) {
  if (name == "NSAutoreleasePool") return {method<&new_autorelease_pool>("alloc")};
  if (name == "NSString") {
    return {method<&allocate<String>>("alloc"), method<&String::with_c_string>("stringWithCString:encoding:")};
  }
  if (name == "NSURL") return {method<&Url::with_path>("fileURLWithPath:")};
  if (name == "NSProcessInfo") return {method<&process_info>("processInfo")};
  if (name == "MTLCompileOptions") return {method<&allocate<CompileOptions>>("alloc")};
  if (name == "MTLFunctionConstantValues") return {method<&allocate<FunctionConstantValues>>("alloc")};
  if (name == "MTLCaptureDescriptor") return {method<&new_capture_descriptor>("alloc")};
  if (name == "MTLCaptureManager") return {method<&shared_capture_manager>("sharedCaptureManager")};
  return {};
}

struct ClassObjects {
  std::map<std::string, std::shared_ptr<Object>> by_name;
};

}  // namespace

/// Every name gives a class, since a message to nil would pass in silence.
extern "C" Handle* objc_lookUpClass(const char* name) {
  const Lock lock;
  std::shared_ptr<Object>& object = immortal<ClassObjects>().by_name[name];
  if (!object) object = std::make_shared<Object>(define_class(name, Lifetime::singleton, class_methods(name)));
  return object->handle();
}

extern "C" Handle* objc_getProtocol(const char* /*name*/) {
  return nullptr;
}

}  // namespace anymetal::metal_emulator
