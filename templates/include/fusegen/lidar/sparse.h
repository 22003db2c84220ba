// The sites of a sparse tensor, and the rules of a submanifold convolution, on any device.
//
// An output starts from its bias and adds rounded products, by tap and then by input channel. No
// FMA is used, since processors without one could match it only very slowly.
#ifndef FUSEGEN_LIDAR_SPARSE_H_
#define FUSEGEN_LIDAR_SPARSE_H_

#include "elements.h"
#include "hashing.h"
#include "workspace.h"

namespace fusegen {
namespace {
namespace lidar {

constexpr int kMaxTaps = 1331, kMaxChannels = 1 << 16;

FUSEGEN_SHARED size_t rows_of(const fusegen_sites& sites) {
  return sites.used ? minimum(sites.count, static_cast<size_t>(maximum(*sites.used, 0)))
                    : sites.count;
}

// Every axis is checked, or a neighbour beyond the edge would wrap into the next row.
template <class Index>
FUSEGEN_SHARED bool is_inside(const fusegen_sites& sites, const Index* site) {
  const auto below = [](Index x, int32_t end) { return Key(x) < Key(end); };
  return below(site[0], sites.batch_size) && below(site[1], sites.shape[0]) &&
         below(site[2], sites.shape[1]) && below(site[3], sites.shape[2]);
}

template <class Index>
FUSEGEN_SHARED Key site_key(const fusegen_sites& sites, const Index* site) {
  Key key = Key(site[0]);
  FUSEGEN_UNROLL
  for (int axis = 0; axis < 3; ++axis) key = key * Key(sites.shape[axis]) + Key(site[axis + 1]);
  return key;
}

FUSEGEN_SHARED int taps_of(const fusegen_neighbours& map) {
  return map.kernel[0] * map.kernel[1] * map.kernel[2];
}

// From a site to its neighbour.
struct Offset {
  int32_t along[3];

  FUSEGEN_SHARED void move(const int32_t* site, int64_t* to) const {
    to[0] = site[0];
    FUSEGEN_UNROLL
    for (int axis = 0; axis < 3; ++axis) to[axis + 1] = int64_t{site[axis + 1]} + along[axis];
  }
};

FUSEGEN_SHARED Offset offset_of(const fusegen_neighbours& map, int tap) {
  Offset offset;
  FUSEGEN_UNROLL
  for (int axis = 2; axis >= 0; --axis) {
    offset.along[axis] = (tap % map.kernel[axis] - map.kernel[axis] / 2) * map.dilation[axis];
    tap /= map.kernel[axis];
  }
  return offset;
}

FUSEGEN_SHARED float activated(float x, bool relu) { return relu && x < 0 ? 0.f : x; }

FUSEGEN_SHARED size_t volume_of(const fusegen_sites& sites) {
  return size_t(sites.shape[0]) * size_t(sites.shape[1]) * size_t(sites.shape[2]);
}

// Where a site's first channel is in [batch][channels][shape].
FUSEGEN_SHARED size_t dense_index(const fusegen_sites& sites, const int32_t* site, int channels) {
  const size_t skipped = size_t(site[0]) * size_t(channels - 1) * volume_of(sites);
  return static_cast<size_t>(site_key(sites, site)) + skipped;
}

inline double cells_in(const fusegen_sites& sites) {
  return 1. * sites.batch_size * sites.shape[0] * sites.shape[1] * sites.shape[2];
}

inline bool has_valid_sizes(const fusegen_sites* sites) {
  return sites && sites->count <= kMaxRows && sites->batch_size > 0 && sites->shape[0] > 0 &&
         sites->shape[1] > 0 && sites->shape[2] > 0 && cells_in(*sites) < 9e18;
}

inline bool is_valid(const fusegen_sites* sites) {
  return has_valid_sizes(sites) && is_array<int32_t>(sites->indices, sites->count);
}

inline bool is_valid(const fusegen_sites* sites, const fusegen_neighbours* map) {
  if (!is_valid(sites) || !map) return false;
  for (int axis = 0; axis < 3; ++axis) {
    if (map->kernel[axis] % 2 != 1 || map->kernel[axis] > kMaxTaps) return false;
    if (map->dilation[axis] < 1 || map->dilation[axis] > 1 << 20) return false;
  }
  if (1. * map->kernel[0] * map->kernel[1] * map->kernel[2] > kMaxTaps) return false;
  return is_array<int32_t>(map->table, sites->count) && is_array<uint64_t>(map->counts, 1);
}

inline bool is_valid(const fusegen_layer* layer) {
  return layer && is_array<float>(layer->packed, 1) && layer->taps > 0 && layer->taps <= kMaxTaps &&
         minimum(layer->in_channels, layer->out_channels) > 0 &&
         maximum(layer->in_channels, layer->out_channels) <= kMaxChannels;
}

inline bool is_valid(const fusegen_features* features, size_t inputs, size_t outputs) {
  if (!features) return false;
  const auto is_usable = features->is_half ? is_array<uint16_t> : is_array<float>;
  return is_usable(features->input, inputs) && is_usable(features->output, outputs);
}

inline bool can_convolve(const fusegen_sites* sites, const fusegen_neighbours* map,
                         const fusegen_layer* layer, const fusegen_features* features) {
  return is_valid(sites, map) && is_valid(layer) && layer->taps == taps_of(*map) &&
         is_valid(features, sites->count, sites->count);
}

inline bool can_densify(const fusegen_sites* sites, int channels,
                        const fusegen_features* features) {
  return is_valid(sites) && channels > 0 && is_valid(features, sites->count, 1) &&
         cells_in(*sites) * channels < static_cast<double>(SIZE_MAX / 8);
}

}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
