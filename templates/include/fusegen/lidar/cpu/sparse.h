// The neighbour map, and the dense form of a sparse tensor.
#ifndef FUSEGEN_LIDAR_CPU_SPARSE_H_
#define FUSEGEN_LIDAR_CPU_SPARSE_H_

#include <algorithm>

#include "convolution.h"
#include "workspace.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

struct SiteTable {
  SiteTable(BumpAllocator& allocator, const fusegen_sites& sites)
      : slots(sites.count),
        rows(allocator.take<int32_t>(slots.count())),
        filter(allocator.take<uint8_t>(slots.count())),
        keys(allocator.take<Key>(sites.count)) {}

  // The key's slot, or the empty one where it belongs.
  int32_t& operator[](Key key) const {
    size_t slot = slots.home(key);
    while (rows[slot] >= 0 && keys[rows[slot]] != key) slot = slots.next(slot);
    return rows[slot];
  }

  // A one-hash Bloom filter. Most neighbours are absent, and it says so without a branch.
  void add_to_filter(Key key) const {
    filter[slots.filter_bit(key) / 8] |= 1 << slots.filter_bit(key) % 8;
  }
  bool may_contain(Key key) const {
    return filter[slots.filter_bit(key) / 8] >> slots.filter_bit(key) % 8 & 1;
  }

  HashSlots slots;
  int32_t* rows;
  uint8_t* filter;
  Key* keys;
};

inline fusegen_map_counts insert_sites(const fusegen_sites& sites, const SiteTable& table) {
  fusegen_map_counts counts = {};
  std::fill_n(table.rows, table.slots.count(), -1);
  std::fill_n(table.filter, table.slots.count(), 0);
  for (size_t row = 0, rows = rows_of(sites); row < rows; ++row) {
    if (!is_inside(sites, sites.indices + 4 * row)) {
      ++counts.outside;
      continue;
    }
    int32_t& slot = table[table.keys[row] = site_key(sites, sites.indices + 4 * row)];
    table.add_to_filter(table.keys[row]);
    counts.duplicates += slot >= 0;
    slot = static_cast<int32_t>(row);
  }
  return counts;
}

// The map is symmetric, so only half of the taps are looked up.
inline uint64_t find_neighbours(const fusegen_sites sites, const SiteTable table,
                                const fusegen_neighbours map) {
  const int taps = taps_of(map), half = taps / 2;
  const size_t rows = rows_of(sites);
  uint64_t pairs = rows;
  for (size_t row = 0; row < rows; ++row) map.table[row * taps + half] = static_cast<int32_t>(row);
  constexpr size_t kBlockRows = 512;
  for (size_t start = 0; start < rows; start += kBlockRows) {
    for (int tap = 0; tap < half; ++tap) {
      const Offset offset = offset_of(map, tap);
      const int32_t from_origin[] = {0, offset.along[0], offset.along[1], offset.along[2]};
      const Key step = site_key(sites, from_origin);
      size_t candidates[kBlockRows], count = 0;
      for (size_t row = start; row < minimum(start + kBlockRows, rows); ++row) {
        candidates[count] = row;
        count += table.may_contain(table.keys[row] + step);
      }
      for (size_t i = 0; i < count; ++i) {
        const size_t row = candidates[i];
        const int32_t other = table[table.keys[row] + step];
        int64_t site[4];
        offset.move(sites.indices + 4 * row, site);
        if (other < 0 || !is_inside(sites, site)) continue;
        map.table[row * taps + tap] = other;
        map.table[size_t(other) * taps + (taps - 1 - tap)] = static_cast<int32_t>(row);
        pairs += 2;
      }
    }
  }
  return pairs;
}

inline fusegen_status neighbours_workspace(const fusegen_sites* sites, size_t* bytes) {
  return has_valid_sizes(sites) ? report_bytes<SiteTable>(*sites, bytes) : FUSEGEN_BAD_ARGUMENT;
}

inline fusegen_status neighbours(const fusegen_sites* sites, const fusegen_neighbours* map,
                                 const fusegen_options* options) {
  if (!is_valid(sites, map)) return FUSEGEN_BAD_ARGUMENT;
  return with_scratch<SiteTable>(*sites, options, [&](const SiteTable& table) {
    std::fill_n(map->table, rows_of(*sites) * taps_of(*map), -1);
    *map->counts = insert_sites(*sites, table);
    if (map->counts->duplicates || map->counts->outside) return FUSEGEN_BAD_SITES;
    map->counts->pairs = find_neighbours(*sites, table, *map);
    return FUSEGEN_OK;
  });
}

template <class Element>
fusegen_status scatter(const fusegen_sites& sites, int channels, const fusegen_features& features) {
  const auto* from = static_cast<const Element*>(features.input);
  auto* dense = static_cast<Element*>(features.output);
  const size_t volume = volume_of(sites);
  std::fill_n(dense, volume * channels * sites.batch_size, Element{});
  for (size_t row = 0, rows = rows_of(sites); row < rows; ++row) {
    if (!is_inside(sites, sites.indices + 4 * row)) return FUSEGEN_BAD_SITES;
    Element* to = dense + dense_index(sites, sites.indices + 4 * row, channels);
    for (int c = 0; c < channels; ++c) to[c * volume] = *from++;
  }
  return FUSEGEN_OK;
}

inline fusegen_status densify(const fusegen_sites* sites, int32_t channels,
                              const fusegen_features* features, const fusegen_options*) {
  if (!can_densify(sites, channels, features)) return FUSEGEN_BAD_ARGUMENT;
  return (features->is_half ? scatter<uint16_t> : scatter<float>)(*sites, channels, *features);
}

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
