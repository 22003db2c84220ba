// The rules of RoI-aware pooling, on any device. They follow mmcv's CUDA kernels.
#ifndef FUSEGEN_LIDAR_POOLING_H_
#define FUSEGEN_LIDAR_POOLING_H_

#include <math.h>

#include "../trigonometry.h"
#include "workspace.h"

namespace fusegen {
namespace {
namespace lidar {

FUSEGEN_SHARED size_t cells_per_box(const fusegen_rois& rois) {
  return size_t(rois.size[0]) * size_t(rois.size[1]) * size_t(rois.size[2]);
}

FUSEGEN_SHARED size_t cells_of(const fusegen_rois& rois) {
  return rois.box_count * cells_per_box(rois);
}

// The cosine and sine that rotate points into a box's frame. A huge or non-finite yaw gives NaN, so
// that the box holds no point.
FUSEGEN_SHARED void write_rotation(const fusegen_rois& rois, size_t box, float* rotations) {
  const float yaw = rois.boxes[7 * box + 6];
  const float angle = rois.is_legacy ? static_cast<float>(yaw + pi() / 2) : -yaw;
  const SineCosine rotation = fabsf(angle) < 1e6f ? sine_cosine(angle) : SineCosine{NAN, NAN};
  rotations[2 * box] = static_cast<float>(rotation.cosine);
  rotations[2 * box + 1] = static_cast<float>(rotation.sine);
}

class Box {
 public:
  FUSEGEN_SHARED Box(const fusegen_rois& rois, const float* rotations, size_t index)
      : cosine_(rotations[2 * index]), sine_(rotations[2 * index + 1]) {
    const float* box = rois.boxes + 7 * index;
    FUSEGEN_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float extent = box[3 + (rois.is_legacy && axis < 2 ? 1 - axis : axis)];
      bottom_[axis] = box[axis];
      half_[axis] = product(extent, 0.5f);
      size_[axis] = rois.size[axis];
      step_[axis] = quotient(extent, static_cast<float>(size_[axis]));
    }
    middle_ = bottom_[2] + half_[2];
  }

  // -1 outside. The sides are open, but the top and the bottom are closed.
  FUSEGEN_SHARED int cell_of(const float* point) const {
    const float x = point[0] - bottom_[0], y = point[1] - bottom_[1];
    const float u = product(x, cosine_) - product(y, sine_);
    if (!(fabsf(u) < half_[0])) return -1;
    const float v = product(x, sine_) + product(y, cosine_);
    if (!(fabsf(v) < half_[1] && fabsf(point[2] - middle_) <= half_[2])) return -1;
    const int column = along(0, u + half_[0]) * size_[1] + along(1, v + half_[1]);
    return column * size_[2] + along(2, point[2] - bottom_[2]);
  }

 private:
  // mmcv clamps an unsigned value, and a GPU turns the NaN of a flat box into 0.
  FUSEGEN_SHARED int along(int axis, float distance) const {
    const float cells = quotient(distance, step_[axis]);
    if (cells > -1 && cells < static_cast<float>(size_[axis])) return static_cast<int>(cells);
    return cells == cells ? size_[axis] - 1 : 0;
  }

  float cosine_, sine_, bottom_[3], half_[3], step_[3], middle_;
  int size_[3];
};

// A cell's points, in order. It never reaches beyond the assignment's capacity.
struct Members {
  FUSEGEN_SHARED Members(const fusegen_assignment& cells, size_t cell) {
    const size_t start = minimum(size_t(cells.starts[cell]), cells.capacity);
    points = cells.members + start;
    count = static_cast<int>(minimum(size_t(cells.starts[cell + 1]), cells.capacity) - start);
  }

  // Each point's share of an average's gradient.
  FUSEGEN_SHARED float share() const { return quotient(1.f, static_cast<float>(count)); }

  int32_t* points;
  int count;
};

// The first of equal maxima wins, and NaN never does.
FUSEGEN_SHARED void pool_channel(const Members& members, const fusegen_pooling& pooling,
                                 size_t cell, int channel) {
  const size_t channels = size_t(pooling.channels), at = cell * channels + channel;
  float sum = 0, largest = -INFINITY;
  int32_t winner = -1;
  for (int i = 0; i < members.count; ++i) {
    const float x = pooling.input[members.points[i] * channels + channel];
    sum += x;
    winner = x > largest ? members.points[i] : winner;
    largest = x > largest ? x : largest;
  }
  if (pooling.is_average) {
    pooling.output[at] = quotient(sum, static_cast<float>(maximum(members.count, 1)));
  } else {
    pooling.output[at] = winner < 0 ? 0.f : largest;
    if (pooling.argmax) pooling.argmax[at] = winner;
  }
}

// Adds a cell's gradient to that of one of its points. Every device adds in the order of the boxes.
FUSEGEN_SHARED void accumulate_gradient(const Members& members, const fusegen_pooling& pooling,
                                        size_t cell, int32_t point) {
  const size_t channels = size_t(pooling.channels);
  const float* from = pooling.input + cell * channels;
  float* to = pooling.output + point * channels;
  const float share = members.share();
  for (size_t c = 0; c < channels; ++c) {
    if (pooling.is_average) {
      to[c] += product(from[c], share);
    } else if (pooling.argmax[cell * channels + c] == point) {
      to[c] += from[c];
    }
  }
}

inline bool has_valid_sizes(const fusegen_rois* rois) {
  if (!rois || rois->point_count > kMaxRows || rois->max_pts_per_voxel < 2) return false;
  for (const int32_t side : rois->size) {
    if (side < 1 || side > 256) return false;
  }
  const double cells = static_cast<double>(cells_per_box(*rois));
  const double members = minimum(1. * rois->point_count, cells * (rois->max_pts_per_voxel - 1));
  return maximum(cells, members) * rois->box_count < INT32_MAX;
}

inline bool is_valid(const fusegen_rois* rois, const fusegen_assignment* cells) {
  return has_valid_sizes(rois) && is_array<float>(rois->boxes, rois->box_count) &&
         is_array<float>(rois->points, rois->point_count) && cells &&
         is_array<float>(cells->rotations, rois->box_count) &&
         is_array<int32_t>(cells->starts, 1) && is_array<int32_t>(cells->members, cells->capacity);
}

inline bool can_pool(const fusegen_rois* rois, const fusegen_assignment* cells,
                     const fusegen_pooling* pooling, bool is_backward) {
  if (!is_valid(rois, cells) || !pooling || pooling->channels < 1) return false;
  const bool has_argmax = !pooling->is_average && (is_backward || pooling->argmax);
  return is_array<float>(is_backward ? pooling->output : pooling->input, rois->point_count) &&
         is_array<float>(is_backward ? pooling->input : pooling->output, rois->box_count) &&
         is_array<int32_t>(pooling->argmax, has_argmax ? rois->box_count : 0);
}

}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
