// What a tiling function of a TBE project is told, and what it fills in.
#pragma once

#include <sstream>
#include <tuple>

#include "graph/operator_reg.h"

namespace optiling {

using ByteBuffer = std::stringstream;

inline ByteBuffer& ByteBufferPut(ByteBuffer& buffer, const uint8_t* bytes, size_t count) {
  return buffer.write(reinterpret_cast<const char*>(bytes), count), buffer;
}

template <typename T>
ByteBuffer& ByteBufferPut(ByteBuffer& buffer, const T& value) {
  return ByteBufferPut(buffer, reinterpret_cast<const uint8_t*>(&value), sizeof value);
}

template <typename T>
ByteBuffer& ByteBufferGet(ByteBuffer& buffer, T& value) {
  return buffer.read(reinterpret_cast<char*>(&value), sizeof value), buffer;
}

// The first version of the interface has plain structs.

enum TensorArgType { TA_NONE, TA_SINGLE, TA_LIST };

struct TeOpTensor {
  std::vector<int64_t> shape, ori_shape;
  std::string format, ori_format, dtype, name;
  std::map<std::string, std::string> attrs;
};

struct TeOpTensorArg {
  TensorArgType arg_type;
  std::vector<TeOpTensor> tensor;
};

using TeConstTensorData = std::tuple<const uint8_t*, size_t, ge::Tensor>;

struct TeOpParas {
  std::vector<TeOpTensorArg> inputs, outputs;
  std::map<std::string, TeConstTensorData> const_inputs;
  std::string op_type;
};

struct OpCompileInfo {
  std::string str, key;
};

struct OpRunInfo {
  uint32_t block_dim = 0;
  std::vector<int64_t> workspaces;
  ByteBuffer tiling_data;
  bool clear_atomic = false;
  uint64_t tiling_key = 0;
};

// The later versions have classes of the same names.
namespace utils {

class OpCompileInfo {
 public:
  OpCompileInfo(const std::string& key, const std::string& value)
      : key_(key.c_str()), value_(value.c_str()) {}

  const ge::AscendString& GetKey() const { return key_; }
  const ge::AscendString& GetValue() const { return value_; }

 private:
  ge::AscendString key_, value_;
};

class OpRunInfo {
 public:
  optiling::OpRunInfo& AsStruct() { return info_; }

  void SetBlockDim(uint32_t blocks) { info_.block_dim = blocks; }
  uint32_t GetBlockDim() const { return info_.block_dim; }
  void SetTilingKey(uint64_t key) { info_.tiling_key = key; }
  uint64_t GetTilingKey() const { return info_.tiling_key; }
  void SetClearAtomic(bool clears) { info_.clear_atomic = clears; }
  bool GetClearAtomic() const { return info_.clear_atomic; }

  void AddWorkspace(int64_t bytes) { info_.workspaces.push_back(bytes); }
  void SetWorkspaces(const std::vector<int64_t>& sizes) { info_.workspaces = sizes; }
  size_t GetWorkspaceNum() const { return info_.workspaces.size(); }
  const std::vector<int64_t>& GetAllWorkspaces() const { return info_.workspaces; }
  void GetAllWorkspaces(std::vector<int64_t>& sizes) const { sizes = info_.workspaces; }

  void AddTilingData(const char* bytes, size_t count) { info_.tiling_data.write(bytes, count); }
  template <typename T>
  void AddTilingData(const T& value) {
    ByteBufferPut(info_.tiling_data, value);
  }
  template <typename T>
  void operator<<(const T& value) {
    AddTilingData(value);
  }
  ByteBuffer& GetAllTilingData() { return info_.tiling_data; }
  const ByteBuffer& GetAllTilingData() const { return info_.tiling_data; }
  uint64_t GetTilingDataSize() const { return info_.tiling_data.str().size(); }

 private:
  optiling::OpRunInfo info_;
};

}  // namespace utils

using OpRunInfoV2 = utils::OpRunInfo;
using OpCompileInfoV2 = utils::OpCompileInfo;

struct CompileInfoBase {
  virtual ~CompileInfoBase() = default;
};
using CompileInfoPtr = std::shared_ptr<CompileInfoBase>;

}  // namespace optiling
