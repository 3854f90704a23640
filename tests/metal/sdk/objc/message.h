#pragma once

#include <objc/runtime.h>

// Callers cast these to the type of the method.
extern "C" {
void objc_msgSend();
void objc_msgSend_fpret();
void objc_msgSend_stret();
}
