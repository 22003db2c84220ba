/* The types for a kernel that gives several items for one image, such as tiles or windows, that
 * stores patches, or that takes the frames of a clip. They describe any other kernel too. */
#ifndef FUSEGEN_ITEMS_H_
#define FUSEGEN_ITEMS_H_

#include "types.h"

/* The tensor that a call writes. */
typedef struct fusegen_result {
  size_t bytes;
  size_t items; /* of all images together; for a clip, of one frame */
  int32_t rank;
  int64_t shape[8];
} fusegen_result;

/* One item of an image: a tile, a crop, a window, or the whole. */
typedef struct fusegen_item {
  int32_t width, height;
  fusegen_geometry geometry;
} fusegen_item;

#endif
