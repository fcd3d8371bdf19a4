// What a tiling struct can do only on the host side of a project. It has no room to note anything, since its
// layout is the kernel's, so these notes are kept by its address.
#pragma once

#include <stdint.h>
#include <string.h>

#include <list>

namespace optiling {

// In CANN this is the base class of each tiling struct. Here a struct converts to it.
class TilingDef {
 public:
  static TilingDef& Of(void* data, size_t bytes, const char* name) {
    static std::list<TilingDef> views;
    return views.push_back({data, bytes, name}), views.back();
  }

  // The address to which a write to `field` goes: in the buffer, if its struct has been given one.
  static void* InBuffer(const void* field) {
    for (const TilingDef& view : bound_) {
      const uintptr_t offset = uintptr_t(field) - uintptr_t(view.data_);
      if (offset < view.bytes_) return view.buffer_ + offset;
    }
    return const_cast<void*>(field);
  }

  static void WriteThrough(const void* field, size_t bytes) { memmove(InBuffer(field), field, bytes); }

  static void Unbind(const void* data, size_t bytes) {
    bound_.remove_if([&](const TilingDef& view) { return view.data_ == data && view.bytes_ == bytes; });
  }

  // From now on the setters write to `buffer`, and `SaveToBuffer` has nothing to do.
  void SetDataPtr(void* buffer) {
    buffer_ = static_cast<char*>(buffer);
    if (buffer) bound_.push_front(*this);
  }

  void SaveToBuffer(void* buffer, size_t capacity) const {
    if (capacity >= bytes_ && InBuffer(data_) == data_) memcpy(buffer, data_, bytes_);
  }
  size_t GetDataSize() const { return bytes_; }
  const char* GetTilingClassName() const { return name_; }

 private:
  TilingDef(void* data, size_t bytes, const char* name) : data_(data), bytes_(bytes), name_(name) {}

  // It is never destroyed, since a tiling struct may be a global.
  static inline std::list<TilingDef>& bound_ = *new std::list<TilingDef>;

  void* data_;
  size_t bytes_;
  const char* name_;
  char* buffer_ = nullptr;
};

}  // namespace optiling

#define ASCENDTILE_IN_BUFFER(address) static_cast<decltype(address)>(::optiling::TilingDef::InBuffer(address))
#define ASCENDTILE_WRITE_THROUGH(field) ::optiling::TilingDef::WriteThrough(&field, sizeof(field))

#define ASCENDTILE_HOST_MEMBERS(Struct)                                                                 \
  explicit Struct(void* buffer) : Struct() { SetDataPtr(buffer); }                                      \
  ~Struct() { ::optiling::TilingDef::Unbind(this, sizeof(*this)); }                                     \
  operator ::optiling::TilingDef&() { return ::optiling::TilingDef::Of(this, sizeof(*this), #Struct); } \
  void SetDataPtr(void* buffer) { operator ::optiling::TilingDef&().SetDataPtr(buffer); }               \
  const char* GetTilingClassName() const { return #Struct; }
