// What the host's tiling classes ask of the runtime.
#pragma once

#include "ascendtile/library/matmul/cube_tiling.h"
#include "ascendtile/operand.h"

namespace ascendtile::matmul {

// Lengths along M, N and K. A negative one is not set.
struct Extents {
  int32_t m = -1, n = -1, k = -1;
};

struct TilingRequest {
  struct Matrix {
    int32_t bits = 32;
    bool transposed = false, inL1 = false, fractal = false, inUb = false;
  };
  struct Memories {
    int32_t l1, l0a, l0b, l0c, ub, biasTable;
  };

  Matrix a, b, c, bias;
  Memories bytes;
  Extents shape;   // What the cores share.
  Extents single;  // One core's part.
  Extents base;    // One `Mmad`'s part. CANN takes no K for it.
  int32_t cores = 1;
  int32_t order = -1;  // As `iterateOrder`.
  bool splitsK = false, hasBias = false, hasScales = false, sparse = false;
  bool isMx = false;  // Whether A and B have scales.
  bool multiLoad = true, outerProduct = false, threeByThree = false;
  bool stagesInUb = false;    // Whether results, biases and the tails of rows pass through UB.
  bool hasShape = false;      // Whether `SetShape` gave M or N.
  bool batchMustFit = false;  // Whether `BatchNum` products must be in L1 at once.
};

// Fills in the cuts and sizes of `tiling`, which holds the shapes and layouts. Returns false if nothing fits.
ASCENDTILE_API bool PlanTiling(const TilingRequest& request, TCubeTiling& tiling);

}  // namespace ascendtile::matmul
