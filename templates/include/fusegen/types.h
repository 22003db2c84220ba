/* The types of fusegen's C interface. Every generated library in a program shares them.
 *
 * When a struct grows, the version goes up here, in the include guard and in FUSEGEN_SYMBOL. Code
 * of two versions then neither compiles nor links together. */
#ifndef FUSEGEN_TYPES_V2_H_
#define FUSEGEN_TYPES_V2_H_

#ifdef FUSEGEN_TYPES_H_
#error "an older fusegen generated one of this program's kernels: run `fusegen build` for it again"
#endif

#define FUSEGEN_INTERFACE_VERSION 2
#define FUSEGEN_SYMBOL(name) name##_v2

#include <stddef.h>
#include <stdint.h>

#include "status.h"

typedef enum fusegen_format {
  FUSEGEN_BGR = 0,
  FUSEGEN_RGB = 1,
  FUSEGEN_GRAY = 2,
  FUSEGEN_NV12 = 3,
  FUSEGEN_NV21 = 4,
  FUSEGEN_BGRA = 5,
  FUSEGEN_I420 = 6,
  FUSEGEN_YV12 = 7,
  FUSEGEN_YUYV = 8,
  FUSEGEN_UYVY = 9,
  FUSEGEN_RGBA = 10,
  FUSEGEN_FORMAT_COUNT /* not a format */
} fusegen_format;

typedef enum fusegen_matrix { FUSEGEN_BT601 = 0, FUSEGEN_BT709 = 1 } fusegen_matrix;

typedef enum fusegen_depth {
  FUSEGEN_UINT8 = 0,
  FUSEGEN_UINT16 = 1,
  FUSEGEN_FLOAT32 = 2
} fusegen_depth;

typedef struct fusegen_box {
  double x0, y0, x1, y1;
} fusegen_box;

/* An image. Zero it, then set what you need. Strides are in bytes, and of either sign. */
typedef struct fusegen_image {
  /* The first pixel; for 4:2:0 formats luma, then chroma. A null plane follows the one before. */
  const uint8_t* planes[2];
  /* From one row to the next. 0 means packed; for chroma, the luma's, or half of it in I420 and
   * YV12. Bytes between the pixels of a plane may be read, but never decide the result. */
  ptrdiff_t strides[2];
  int32_t width, height;
  int32_t format; /* a fusegen_format */
  /* What a top-down pose model looks at. Any other kernel crops the image to it first. */
  int32_t has_box;
  fusegen_box box;
  /* V in I420, and U in YV12. A stride of 0 means the second plane's. */
  const uint8_t* third_plane;
  ptrdiff_t third_stride;
  /* From one pixel of each plane to the next. 0 means packed. */
  ptrdiff_t pixel_strides[3];
  /* From one channel of a pixel to the next, or in NV12 and NV21 of a chroma pair. 0 means packed.
   */
  ptrdiff_t channel_stride;
  /* For YUV only: a fusegen_matrix, and whether the levels span 0 to 255. */
  int32_t matrix, full_range;
  /* A fusegen_depth. Only a kernel whose config keeps its file's depth takes more than 8 bits. */
  int32_t depth;
} fusegen_image;

typedef struct fusegen_shape {
  int32_t channels, height, width;
} fusegen_shape;

/* Room for a batch of results, one after another with no gaps. */
typedef struct fusegen_tensor {
  void* data;
  size_t bytes;
  /* The size of one item. Smaller results are padded right and below. 0 means the largest. */
  int32_t height, width;
} fusegen_tensor;

/* How the result lies over the source image. */
typedef struct fusegen_geometry {
  /* A point (x, y) of the result is (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]) there. */
  double to_source[6];
  double from_source[6];
} fusegen_geometry;

/* Calls task(argument, i) once for each i below count, on any threads, and waits for them all. */
typedef void (*fusegen_parallel_for)(void* pool, int32_t count,
                                     void (*task)(void* argument, int32_t i), void* argument);

/* Keeps taps and other tables from call to call. NAME_plan_create makes one. */
typedef struct fusegen_plan fusegen_plan;

/* Zero, or a null pointer, means every default. */
typedef struct fusegen_options {
  /* Scratch memory, on the device for CUDA. Given enough, a call allocates nothing. */
  void* workspace;
  size_t workspace_bytes;
  /* CPU: how many threads may share the call. They are fusegen's, unless parallel_for is set. */
  int32_t threads;
  /* CPU: nonzero keeps to portable C++. The result is the same. */
  int32_t portable;
  fusegen_parallel_for parallel_for;
  void* pool;
  /* CUDA: the cudaStream_t to queue on. */
  void* stream;
  /* CPU: sizes that this plan has seen lately are not prepared again. The result is the same. */
  fusegen_plan* plan;
} fusegen_options;

#endif
