/* The arguments of the point cloud kernels. All arrays are contiguous and row-major. */
#ifndef FUSEGEN_LIDAR_TYPES_H_
#define FUSEGEN_LIDAR_TYPES_H_

#include "../types.h"

/* An earlier scan. */
typedef struct fusegen_sweep {
  const float* points;
  size_t count;
  double matrix[12]; /* [R | t]: p in the sweep is R p + t in the key frame. */
  double time_lag;   /* The key frame's time minus the sweep's, in seconds. */
} fusegen_sweep;

typedef struct fusegen_cloud {
  const float* points;
  size_t count;
  const fusegen_sweep* sweeps; /* Those beyond the config's number are left out. */
  size_t sweep_count;
  int32_t batch_index; /* The first column of coors. */
} fusegen_cloud;

/* The rows that were written, and the points that were dropped, by the first rule to drop each. */
typedef struct fusegen_voxel_counts {
  int32_t rows;
  int32_t too_close, filtered, outside_grid, over_max_voxels, over_max_points;
} fusegen_voxel_counts;

/* Each array has room for `capacity` rows. Rows beyond counts->rows are left as they were. */
typedef struct fusegen_voxels {
  void* voxels;
  int32_t* num_points; /* Unused in dynamic voxelization. */
  int32_t* coors;      /* Four to a row. */
  size_t capacity;
  fusegen_voxel_counts* counts;
} fusegen_voxels;

/* The occupied cells of a sparse tensor. */
typedef struct fusegen_sites {
  const int32_t* indices; /* [count][4]: the batch index, then the axes of `shape`. */
  size_t count;
  const int32_t* used; /* Null, or how many of the rows hold a site, such as &counts->rows. */
  int32_t batch_size, shape[3];
} fusegen_sites;

typedef struct fusegen_map_counts {
  uint64_t pairs;
  int32_t duplicates, outside; /* Unless both are 0, the map is of no use. */
} fusegen_map_counts;

typedef struct fusegen_neighbours {
  int32_t kernel[3], dilation[3]; /* The kernel's sides are odd. */
  int32_t* table;                 /* [sites][taps]: the neighbour's row, or -1. */
  fusegen_map_counts* counts;
} fusegen_neighbours;

/* A layer as it was trained. Any pointer but `weight` may be null. */
typedef struct fusegen_weights {
  const float* weight; /* [out][taps][in], as in spconv 2. */
  const float* bias;
  const float *mean, *variance, *gamma, *beta; /* Batch norm. */
  double epsilon;
} fusegen_weights;

typedef struct fusegen_layer {
  float* packed; /* fusegen_packed_floats(layer) values, best at a multiple of 64 bytes. */
  int32_t taps, in_channels, out_channels, relu;
} fusegen_layer;

static inline size_t fusegen_packed_width(const fusegen_layer* layer) {
  const size_t width = layer->out_channels;
  return (width + 15) / 16 * 16;
}

static inline size_t fusegen_packed_floats(const fusegen_layer* layer) {
  const size_t taps = layer->taps;
  return (taps * layer->in_channels + 1) * fusegen_packed_width(layer);
}

/* The input and the output of a layer. They must not overlap. */
typedef struct fusegen_features {
  const void* input;
  void* output;
  int32_t is_half; /* Both are float16, or else float32. */
} fusegen_features;

/* Boxes, each cut into size[0] x size[1] x size[2] cells, and the points to pool over them. */
typedef struct fusegen_rois {
  const float* boxes; /* [box_count][7]: the bottom face's centre, three extents, yaw. */
  size_t box_count;
  const float* points; /* [point_count][3] */
  size_t point_count;
  int32_t size[3];
  int32_t max_pts_per_voxel; /* As in mmcv, a cell keeps one point fewer than this. */
  int32_t is_legacy;         /* The boxes are those of mmdetection3d 0.x and BEVFusion. */
} fusegen_rois;

/* Cell i holds the points members[starts[i]] up to members[starts[i + 1]]. The last of `starts` is
 * the capacity that is needed; members beyond `capacity` are lost. */
typedef struct fusegen_assignment {
  float* rotations; /* [box_count][2] */
  int32_t* starts;  /* One for each cell of each box, and one more. */
  int32_t* members;
  size_t capacity;
} fusegen_assignment;

/* Forward, `input` is [point_count][channels] and `output` [cells][channels]. Backward, they are
 * the gradients of the cells and of the points. */
typedef struct fusegen_pooling {
  const float* input;
  float* output;
  int32_t* argmax; /* [cells][channels], for the maximum. Forward, it may be null. */
  int32_t channels, is_average;
} fusegen_pooling;

#endif
