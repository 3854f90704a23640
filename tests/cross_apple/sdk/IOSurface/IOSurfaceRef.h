// Stands in for the framework's header, with only what metal-cpp takes from it.
#pragma once

using IOSurfaceRef = struct IOSurface*;
