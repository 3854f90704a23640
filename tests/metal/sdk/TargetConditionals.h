// This folder stands in for the little of Apple's SDK that metal-cpp needs in order to compile on Linux.
#pragma once

// The build always looks like macOS. Which system the emulator poses as is decided at run time.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define TARGET_OS_OSX 1
#define TARGET_OS_IPHONE 0
#define __MAC_OS_X_VERSION_MIN_REQUIRED 130000
// NOLINTEND(bugprone-reserved-identifier)
