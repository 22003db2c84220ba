/* The types of fusegen's C interface. Every generated library in a program shares them. */
#ifndef FUSEGEN_TYPES_H_
#define FUSEGEN_TYPES_H_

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
  FUSEGEN_FORMAT_COUNT /* not a format */
} fusegen_format;

typedef struct fusegen_box {
  double x0, y0, x1, y1;
} fusegen_box;

/* An 8-bit image. Zero it, then set what you need. */
typedef struct fusegen_image {
  /* The pixels; for NV12 and NV21 luma, then chroma. Null chroma follows the luma. */
  const uint8_t* planes[2];
  /* Bytes from one row to the next, of either sign. 0 means packed, or for chroma, as the luma.
   * Bytes between the rows of a plane may be read, but never decide the result. */
  ptrdiff_t strides[2];
  int32_t width, height;
  int32_t format; /* a fusegen_format */
  /* What a top-down pose model looks at. Without a box it looks at the whole image. */
  int32_t has_box;
  fusegen_box box;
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
} fusegen_options;

#endif
