#include <gtest/gtest.h>

#include "anymetal/module.h"

namespace anymetal {
namespace {

KernelInfo reflect(const std::string& body) {
  return Module("kernel void k(device int* p, constant int& r, device int* out, uint i [[thread_position_in_grid]]) {" +
                body + "}")
      .kernel("k");
}

TEST(ParameterUse, PlainUsesCannotBeLeftUnset) {
  for (const char* body :
       {"p[i] = r;", "if (i >= 4) return; *p += r * 2;", "if (i) { out[0] = 1; } int x = p[0] + r;"}) {
    EXPECT_TRUE(reflect(body).buffers[0].always_accessed) << body;
    EXPECT_TRUE(reflect(body).buffers[1].always_accessed) << body;
  }
}

TEST(ParameterUse, UsesThatMayNotHappenCan) {
  for (const char* body : {"", "if (i) p[i] = r;", "if (i) {} else p[i] = r;", "out[i] = i ? p[i] + r : 0;",
                           "for (int j = 0; j < out[0]; ++j) p[j] = r;", "if (!out[0]) return; p[i] = r;", "f(p, r);",
                           "f(&p[i], &r);", "device int& x = p[i]; (void)r;", "out[i] = sizeof(p[0] + r);",
                           "out[i] = s.p[0] + s.r;", "do { p[0] = r; } while (false);"}) {
    EXPECT_FALSE(reflect(body).buffers[0].always_accessed) << body;
    EXPECT_FALSE(reflect(body).buffers[1].always_accessed) << body;
  }
}

TEST(ParameterUse, OnlyAPointerToOneElementTakesOneValue) {
  for (const char* body : {"", "out[i] = *p;", "out[i] = 2 * p[0];"}) {
    EXPECT_FALSE(reflect(body).buffers[0].may_be_indexed) << body;
  }
  for (const char* body : {"out[i] = p[i];", "out[i] = 2 * p[1];", "f(p);", "f(&p[0]);", "out[i] = *p++;", "p += i;"}) {
    EXPECT_TRUE(reflect(body).buffers[0].may_be_indexed) << body;
  }
}

}  // namespace
}  // namespace anymetal
