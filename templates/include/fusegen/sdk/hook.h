// Converts the arguments of the MMDeploy SDK's fusion hook to those of stages.h.
#ifndef FUSEGEN_SDK_HOOK_H_
#define FUSEGEN_SDK_HOOK_H_

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

#include "../stages.h"
#include "formats.h"

namespace fusegen {
namespace {
namespace sdk {

// The hook has no return value, and after a return the model would run on an unwritten tensor.
[[noreturn]] inline void fail(const char* tag, const char* error) {
  const std::string message = "fusegen kernel " + std::string(tag) + ": " + error;
  std::fprintf(stderr, "%s\n", message.c_str());
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  throw std::runtime_error(message);
#else
  std::abort();
#endif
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
using FilterConstant = std::integral_constant<Filter, F>;

// Calls run(FilterConstant<...>) for the SDK's name of a filter. False if there is none of that
// name.
template <class Run>
bool with_filter(const char* name, const Run& run) {
  const auto run_if = [&](const char* known, auto filter) {
    if (std::strcmp(name, known) != 0) return false;
    run(filter);
    return true;
  };
  return run_if("bilinear", FilterConstant<Filter::kBilinear>{}) ||
         run_if("nearest", FilterConstant<Filter::kNearest>{}) ||
         run_if("bicubic", FilterConstant<Filter::kBicubic>{}) ||
         run_if("area", FilterConstant<Filter::kArea>{}) ||
         run_if("lanczos", FilterConstant<Filter::kLanczos>{});
}

// Checks the stage against the last two dimensions of the SDK's tensor. Returns an error, or null.
template <Layout L, class Stage>
const char* validate(const fusegen_image& image, const Stage& stage, int dimension2,
                     int dimension3) {
  if (image.format == kUnknownFormat) return kUnknownFormatError;
  if (!is_valid(image)) return fusegen_status_text(FUSEGEN_BAD_IMAGE);
  if (stage.size.is_empty()) return fusegen_status_text(FUSEGEN_BAD_GEOMETRY);
  const bool matches = L == Layout::kChw
                           ? stage.size.height == dimension2 && stage.size.width == dimension3
                           : stage.size.width == dimension2 && Stage::kChannels == dimension3;
  return matches ? nullptr : "the transforms do not match this tag; run `fusegen enable` again";
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
