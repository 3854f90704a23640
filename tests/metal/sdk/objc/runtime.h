#pragma once

struct objc_class;
struct objc_selector;
struct objc_object {
  objc_class* isa;
};

using Class = objc_class*;
using SEL = objc_selector*;
using id = objc_object*;
using Protocol = objc_object;

extern "C" {
SEL sel_registerName(const char* name);
Class objc_lookUpClass(const char* name);
Protocol* objc_getProtocol(const char* name);
}
