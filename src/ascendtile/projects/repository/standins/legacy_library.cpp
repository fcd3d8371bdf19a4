// `libophost_comm_legacy.so`, a closed library of CANN's in which `ops-nn` looks functions up by name. This
// takes the place of the repository's loader, so that they are looked up in the host side itself. A function
// that is not here counts as a miss in CANN's tables of tuned cases.
#include <dlfcn.h>

#include "legacy_common_manager.h"
#include "op_host/op_cache_def_tiling.h"
#include "register/op_def_registry.h"

namespace Ops::NN {

LegacyCommonMgr::LegacyCommonMgr() { handle_ = dlopen(nullptr, RTLD_LAZY); }
LegacyCommonMgr::~LegacyCommonMgr() {}

const LegacyCommonMgr& LegacyCommonMgr::GetInstance() {
  static const LegacyCommonMgr manager;
  return manager;
}

}  // namespace Ops::NN

namespace {

// Sizes are in fractals: 16 rows or columns, and 32 bytes along K.
using Product = optiling::BatchmatmulRunParas;
using Blocks = optiling::CacheTilingData;

constexpr int64_t kFractalRows = 16, kFractalBytesInL0C = 1024;
// The cube multiplies a pair of fractals in a cycle, and loads one into L1 in about this many.
constexpr int64_t kLoadCycles = 8;
// What L1 keeps for biases and scales.
constexpr int64_t kTableBytes = 8 << 10;

int64_t Pieces(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }

// int8 is transposed in pairs of fractals.
int64_t Share(int64_t size, int64_t cores, bool inPairs) {
  const int64_t share = Pieces(size, cores);
  return share + (inPairs && share % 2);
}

// Chooses the grid of cores and the tile of L0C for which a core has the least to load or to multiply.
void ShareAmongCores(const Product& product, int64_t cores, Blocks& blocks) {
  int64_t least = INT64_MAX;
  for (int64_t batches = 1; batches <= std::min(cores, product.batch); ++batches) {
    for (int64_t down = 1; down <= cores / batches; ++down) {
      const int64_t m = Share(product.m, down, product.m_quant_check);
      const int64_t n = Share(product.n, cores / batches / down, product.n_quant_check);
      for (const auto [tall, wide] : {std::pair<int64_t, int64_t>{8, 16}, {16, 8}}) {
        const int64_t loads = m * Pieces(n, wide) + n * Pieces(m, tall);
        const int64_t cycles = Pieces(product.batch, batches) * std::max(m * n, loads * kLoadCycles);
        if (cycles >= least) continue;
        least = cycles;
        blocks.batch_dim = batches, blocks.m_dim = Pieces(product.m, m), blocks.n_dim = Pieces(product.n, n);
        blocks.m_l0 = std::min(m, tall), blocks.n_l0 = std::min(n, wide);
      }
    }
  }
}

// Makes the steps along K as long as double buffers in L0 and L1 allow.
void ChooseDepths(const Product& product, const fe::PlatFormInfos& chip, Blocks& blocks) {
  const auto bytesOf = [&](const char* memory) { return int64_t(chip.Number("AICoreSpec", memory)); };
  // MatMulV3 takes a step of float32 to be 16 elements, and so two fractals.
  const int64_t pairBytes = 2 * kFractalRows * (product.dtype_a == ge::DT_FLOAT ? 64 : 32);
  const int64_t deepest = bytesOf("l0_a_size") / (std::max(blocks.m_l0, blocks.n_l0) * pairBytes);
  blocks.k_l0 = std::max<int64_t>(1, std::min(product.k, deepest));
  const int64_t stepBytes = (blocks.m_l0 + blocks.n_l0) * blocks.k_l0 * pairBytes;
  const int64_t steps =
      std::min(Pieces(product.k, blocks.k_l0), (bytesOf("l1_size") - kTableBytes) / stepBytes);
  blocks.kal1_16 = blocks.kbl1_16 = std::max<int64_t>(1, steps) * blocks.k_l0;
  blocks.db_al1 = blocks.db_bl1 = 2;
  blocks.db_l0c = 2 * blocks.m_l0 * blocks.n_l0 * kFractalBytesInL0C <= bytesOf("l0_c_size") ? 2 : 1;
}

}  // namespace

extern "C" {

bool LegacyTilingPrepareForOpCache(gert::TilingContext*) { return true; }
bool LegacyTilingParsePrepareForOpCache(gert::TilingParseContext*) { return true; }

// The blocks fit the chip, but they need not be the ones that CANN would choose.
bool LegacyGenTbeMatmulTiling(const std::string& /*op*/, const optiling::BatchmatmulCompileParas&,
                              Product& product, Blocks& blocks, gert::TilingContext* context) {
  const fe::PlatFormInfos emulated,
      &chip = context && context->GetPlatformInfo() ? *context->GetPlatformInfo() : emulated;
  if (std::min({product.batch, product.m, product.k, product.n}) < 1) return false;
  blocks = {};
  ShareAmongCores(product, chip.GetCoreNumByType("AiCore"), blocks);
  ChooseDepths(product, chip, blocks);
  blocks.tiling_id = 0;
  return true;
}

}  // extern "C"
