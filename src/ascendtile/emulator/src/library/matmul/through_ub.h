// What Matmul does in UB on a core that has both units.
//
// The 310P's copies cannot convert, and only its vector unit reaches L0C. So tails, transposes of bytes,
// biases and results all pass through the workspace that `SetLocalWorkspace` gave. Every step leaves its work
// ordered before what MTE2 does next, so the engine treats all of them as copies on that pipe.
#pragma once

#include "ascendtile/cube/fixpipe.h"
#include "library/matmul/moves.h"
#include "library/matmul/output.h"

namespace ascendtile::matmul {

// Copies a piece of an ND matrix in GM or UB into L1, by copies of whole blocks.
void CopyNdInBlocks(const Tile& tile, const Source& source, const Rectangle& piece, Site site);
// Copies a piece of an int8 matrix into a tile of halves, adding an offset and then scaling.
void CopyDequantised(const Tile& tile, const Source& source, const Rectangle& piece, Site site);
// Transposes each square of 32 by 32 bytes where it lies in L1, since no load into L0 can.
void TransposeSquares(const Tile& tile, const Job& job, int32_t cols, Site site);

// Makes each row of a block of C in L0C start from the bias.
void BroadcastBias(const Job& job, const ResultBlock& block, Site site);
// Does what Fixpipe does with these parameters.
void StoreThroughUb(const Job& job, const ResultBlock& block, const Operand& to,
                    const AscendC::FixpipeParamsV220& params, bool isNz, Site site);

}  // namespace ascendtile::matmul
