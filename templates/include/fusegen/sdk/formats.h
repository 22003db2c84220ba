// The SDK's pixel formats. Ours are numbered independently, and either list may grow.
#ifndef FUSEGEN_SDK_FORMATS_H_
#define FUSEGEN_SDK_FORMATS_H_

#include <cstring>

#include "../types.h"

namespace fusegen {
namespace {
namespace sdk {

// No image with this format is valid.
constexpr int32_t kUnknownFormat = -1;
constexpr char kUnknownFormatError[] = "the pixel format is unknown; convert the image to BGR";

// Translates the name that the SDK's to_string gives a PixelFormat.
inline int32_t format_named(const char* name) {
  const struct {
    const char* name;
    fusegen_format format;
  } known[] = {{"BGR", FUSEGEN_BGR},   {"RGB", FUSEGEN_RGB},   {"GRAYSCALE", FUSEGEN_GRAY},
               {"NV12", FUSEGEN_NV12}, {"NV21", FUSEGEN_NV21}, {"BGRA", FUSEGEN_BGRA}};
  for (const auto& entry : known) {
    if (std::strcmp(name, entry.name) == 0) return entry.format;
  }
  return kUnknownFormat;
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
