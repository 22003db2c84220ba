// What the MMDeploy SDK tells a fused kernel, in the terms of stages.h.
#ifndef FUSEGEN_SDK_HOOK_H_
#define FUSEGEN_SDK_HOOK_H_

#include <cstdio>
#include <cstring>

#include "../stages.h"

namespace fusegen {
namespace {
namespace sdk {

// The hook returns nothing, so this is all that a kernel can do about a fault.
inline void complain(const char* tag, const char* fault) {
  std::fprintf(stderr, "fusegen kernel %s: %s\n", tag, fault);
}

inline int format_named(const char* name) {
  const char* const names[] = {"BGR", "RGB", "GRAYSCALE", "NV12", "NV21", "BGRA"};
  for (int format = FUSEGEN_BGR; format <= FUSEGEN_BGRA; ++format) {
    if (std::strcmp(name, names[format]) == 0) return format;
  }
  return -1;
}

inline fusegen_image image_of(const uint8_t* pixels, int height, int width, const char* format) {
  fusegen_image image = {};
  image.planes[0] = pixels;
  image.width = width;
  image.height = height;
  image.format = format_named(format);
  return image;
}

inline Extent size(int height, int width) { return extent_of(Size{width, height}); }

inline Point corner(int top, int left) {
  return {static_cast<double>(left), static_cast<double>(top)};
}

// A config with one mean and one std leaves the rest zero, and means them for every channel.
inline Channels per_channel(float first, float second, float third, float second_std) {
  return second_std == 0 ? Channels{{first, first, first}} : Channels{{first, second, third}};
}

template <Filter F>
using FilterIs = std::integral_constant<Filter, F>;

// Calls run(FilterIs<...>) for the SDK's name of a filter. False if there is none of that name.
template <class Run>
bool with_filter(const char* name, const Run& run) {
  const auto run_if = [&](const char* known, auto filter) {
    if (std::strcmp(name, known) != 0) return false;
    run(filter);
    return true;
  };
  return run_if("bilinear", FilterIs<Filter::kBilinear>{}) ||
         run_if("nearest", FilterIs<Filter::kNearest>{}) ||
         run_if("bicubic", FilterIs<Filter::kBicubic>{}) ||
         run_if("area", FilterIs<Filter::kArea>{}) ||
         run_if("lanczos", FilterIs<Filter::kLanczos>{});
}

// Why a stage cannot be stored in the SDK's tensor, whose last two dimensions are given; or null.
template <Layout L, class Stage>
const char* fault_in(const fusegen_image& image, const Stage& stage, int dimension2,
                     int dimension3) {
  if (!is_valid(image)) return fusegen_status_text(FUSEGEN_BAD_IMAGE);
  if (stage.size.is_empty()) return fusegen_status_text(FUSEGEN_BAD_GEOMETRY);
  const bool agrees = L == Layout::kChw
                          ? stage.size.height == dimension2 && stage.size.width == dimension3
                          : stage.size.width == dimension2 && Stage::kChannels == dimension3;
  return agrees ? nullptr : "the pipeline is not the one that this tag stands for";
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
