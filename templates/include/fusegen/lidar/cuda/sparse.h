// The neighbour map, the convolution and the dense form. The number of sites may be on the device.
#ifndef FUSEGEN_LIDAR_CUDA_SPARSE_H_
#define FUSEGEN_LIDAR_CUDA_SPARSE_H_

#include "../sparse.h"
#include "table.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

struct InsertSite {
  fusegen_sites sites;
  Table table;
  fusegen_map_counts* counts;

  __device__ void operator()(size_t row) const {
    if (row >= rows_of(sites)) return;
    const int32_t* site = sites.indices + 4 * row;
    if (!is_inside(sites, site)) {
      atomicAdd(&counts->outside, 1);
      return;
    }
    int32_t* first_row = table.first_row + table.insert(site_key(sites, site));
    if (atomicMin(first_row, static_cast<int32_t>(row)) != INT32_MAX)
      atomicAdd(&counts->duplicates, 1);
  }
};

struct FindNeighbours {
  fusegen_sites sites;
  Table table;
  fusegen_neighbours map;

  __device__ int32_t row_at(Key key) const {
    for (size_t slot = table.slots.home(key);; slot = table.slots.next(slot)) {
      if (table.keys[slot] == key) return table.first_row[slot];
      if (table.keys[slot] == kNoKey) return -1;
    }
  }

  __device__ void operator()(size_t row) const {
    if (row >= rows_of(sites)) return;
    const int taps = taps_of(map);
    Key pairs = 0;
    for (int tap = 0; tap < taps; ++tap) {
      int64_t site[4];
      offset_of(map, tap).move(sites.indices + 4 * row, site);
      const int32_t other = is_inside(sites, site) ? row_at(site_key(sites, site)) : -1;
      map.table[row * taps + tap] = other;
      pairs += other >= 0;
    }
    atomicAdd(reinterpret_cast<Key*>(&map.counts->pairs), pairs);
  }
};

// One output of one site. A warp reads adjacent weights, and mostly the same inputs.
template <class Element>
struct Convolve {
  fusegen_sites sites;
  const int32_t* table;
  fusegen_layer layer;
  size_t width;
  fusegen_features features;

  __device__ void operator()(size_t i) const {
    const size_t row = i / size_t(layer.out_channels), channels = size_t(layer.in_channels);
    if (row >= rows_of(sites)) return;
    const float* column = layer.packed + i % size_t(layer.out_channels);
    float sum = column[layer.taps * channels * width];
    for (int tap = 0; tap < layer.taps; ++tap) {
      const int32_t other = table[row * layer.taps + tap];
      if (other < 0) continue;
      const Element* values = static_cast<const Element*>(features.input) + other * channels;
      for (size_t c = 0; c < channels; ++c) {
        sum += product(load_float(values[c]), column[(tap * channels + c) * width]);
      }
    }
    store_float(activated(sum, layer.relu), static_cast<Element*>(features.output)[i]);
  }
};

template <class Element>
struct Scatter {
  fusegen_sites sites;
  int channels;
  fusegen_features features;

  __device__ void operator()(size_t i) const {
    const size_t row = i / size_t(channels), channel = i % size_t(channels);
    const int32_t* site = sites.indices + 4 * row;
    if (row >= rows_of(sites) || !is_inside(sites, site)) return;
    const size_t at = dense_index(sites, site, channels) + channel * volume_of(sites);
    static_cast<Element*>(features.output)[at] = static_cast<const Element*>(features.input)[i];
  }
};

inline fusegen_status neighbours_workspace(const fusegen_sites* sites, size_t* bytes) {
  return has_valid_sizes(sites) ? report_bytes<Table>(sites->count, bytes) : FUSEGEN_BAD_ARGUMENT;
}

inline fusegen_status neighbours(const fusegen_sites* sites, const fusegen_neighbours* map,
                                 const fusegen_options* options) {
  if (!is_valid(sites, map)) return FUSEGEN_BAD_ARGUMENT;
  return in_workspace<Table>(sites->count, options, [&](const Table& table) {
    Queue queue(options);
    table.clear(queue);
    return queue.fill(map->counts, 1, fusegen_map_counts{})
        .each(sites->count, InsertSite{*sites, table, map->counts})
        .each(sites->count, FindNeighbours{*sites, table, *map})
        .status();
  });
}

inline fusegen_status convolve(const fusegen_sites* sites, const fusegen_neighbours* map,
                               const fusegen_layer* layer, const fusegen_features* features,
                               const fusegen_options* options) {
  if (!can_convolve(sites, map, layer, features)) return FUSEGEN_BAD_ARGUMENT;
  const auto run = [&](auto element) {
    const Convolve<decltype(element)> step = {*sites, map->table, *layer,
                                              fusegen_packed_width(layer), *features};
    return Queue(options).each(sites->count * size_t(layer->out_channels), step).status();
  };
  return features->is_half ? run(uint16_t{}) : run(float{});
}

inline fusegen_status densify(const fusegen_sites* sites, int32_t channels,
                              const fusegen_features* features, const fusegen_options* options) {
  if (!can_densify(sites, channels, features)) return FUSEGEN_BAD_ARGUMENT;
  const size_t values = volume_of(*sites) * size_t(channels) * size_t(sites->batch_size);
  const auto run = [&](auto zero) {
    using Element = decltype(zero);
    return Queue(options)
        .fill(static_cast<Element*>(features->output), values, zero)
        .each(sites->count * size_t(channels), Scatter<Element>{*sites, channels, *features})
        .status();
  };
  return features->is_half ? run(uint16_t{}) : run(float{});
}

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
