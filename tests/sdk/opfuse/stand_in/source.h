// What the stand-in generates: OpFuse's entry point, which prints the arguments that reach it.
#include <cstdio>

#include "elena_int.h"

extern "C" void FuseKernel(uint64_t resize_h, uint64_t resize_w, uint64_t crop_h, uint64_t crop_w,
                           int32_t crop_top, int32_t crop_left, float mean0, float mean1,
                           float mean2, float std0, float std1, float std2, uint64_t pad_h,
                           uint64_t pad_w, int32_t pad_top, int32_t pad_left, int32_t pad_bottom,
                           int32_t pad_right, float pad_value, uint8_t* source, float* output,
                           /* output size */ uint64_t src_h, uint64_t src_w, const char* format,
                           const char* interpolation) {
  const double numbers[] = {double(src_h),
                            double(src_w),
                            double(resize_h),
                            double(resize_w),
                            double(crop_top),
                            double(crop_left),
                            double(crop_h),
                            double(crop_w),
                            mean0,
                            mean1,
                            mean2,
                            std0,
                            std1,
                            std2,
                            double(pad_top),
                            double(pad_left),
                            double(pad_bottom),
                            double(pad_right),
                            double(pad_h),
                            double(pad_w),
                            pad_value};
  std::printf("%s %s", format, interpolation);
  for (double number : numbers) std::printf(" %g", number);
  std::printf("\n");
  output[0] = min(source[0], 255);
}
