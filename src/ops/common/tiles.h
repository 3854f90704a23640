// Shared by the host and MSL.
#ifndef ANYMETAL_OPS_COMMON_TILES_H
#define ANYMETAL_OPS_COMMON_TILES_H

#ifndef __METAL_VERSION__
namespace anymetal::ops {
#endif

enum { tile_side = 64, tile_threads = 128 };

// With fewer rows or columns than this, a tile would be mostly padding.
enum { least_tiled_side = 8 };

#ifndef __METAL_VERSION__
}  // namespace anymetal::ops
#endif

#endif
