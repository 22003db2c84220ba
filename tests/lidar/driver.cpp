// Voxelizes a cloud with a sweep, convolves the voxels and pools some points, through the C
// interface of a library named `k`. Every array has its exact size. CALL names a function on the
// device.
#include <new>

#include "pipe.h"

// The heap that a call without a workspace would use.
void* operator new[](size_t, const std::nothrow_t&) noexcept { return nullptr; }

#define EXPECT(status, call)                         \
  if ((call) != (status)) {                          \
    std::fprintf(stderr, "%s\n", #call " " #status); \
    std::exit(1);                                    \
  }
#define RUN(call) EXPECT(FUSEGEN_OK, call)

struct Workspace {
  Buffer memory;
  fusegen_options options = {};

  // At an odd address.
  explicit Workspace(size_t bytes) : memory(bytes + 1) {
    options.workspace = memory.bytes.get() + 1;
    options.workspace_bytes = bytes;
  }
  const fusegen_options* get() const { return &options; }
};

static void send(const Buffer& buffer) { send(buffer.bytes.get(), buffer.size); }

static void convolve(const fusegen_voxels& voxels, const Buffer& weight) {
  const size_t rows = voxels.capacity;
  const fusegen_sites sites = {
      voxels.coors, rows, &voxels.counts->rows, 1, {K_GRID_Z, K_GRID_Y, K_GRID_X}};
  const Buffer table(rows * 27 * 4);
  fusegen_map_counts counts;
  const fusegen_neighbours map = {{3, 3, 3}, {1, 1, 1}, table.as<int32_t>(), &counts};
  size_t bytes;
  RUN(CALL(k_neighbours_workspace)(&sites, &bytes));
  RUN(CALL(k_neighbours)(&sites, &map, Workspace(bytes).get()));

  const int channels = static_cast<int>(weight.size / (27 * K_ROW_ELEMENTS * 4));
  fusegen_layer layer = {nullptr, 27, K_ROW_ELEMENTS, channels, 1};
  const Buffer packed(fusegen_packed_floats(&layer) * 4);
  layer.packed = packed.as<float>();
  const float* values = weight.as<float>();
  const fusegen_weights weights = {values, values, values + 1, nullptr, values + 2, values + 3, 0};
  RUN(k_pack_layer(&weights, &layer));

  const size_t row_bytes = channels * sizeof(k_element);
  const Buffer output(rows * row_bytes), dense(K_GRID_X * K_GRID_Y * K_GRID_Z * row_bytes);
  const fusegen_features features = {voxels.voxels, output.bytes.get(), sizeof(k_element) == 2};
  const fusegen_features spread = {features.output, dense.bytes.get(), features.is_half};
  RUN(CALL(k_convolve)(&sites, &map, &layer, &features, nullptr));
  RUN(CALL(k_densify)(&sites, channels, &spread, nullptr));
  layer.taps = 9;
  EXPECT(FUSEGEN_BAD_ARGUMENT, CALL(k_convolve)(&sites, &map, &layer, &features, nullptr));
  send(dense);
}

static void pool(const Buffer& boxes, const Buffer& points) {
  const fusegen_rois rois = {
      boxes.as<float>(), boxes.size / 28, points.as<float>(), points.size / 12, {3, 2, 2}, 5, 0};
  const size_t count = rois.box_count * 12;
  const Buffer rotations(rois.box_count * 8), starts((count + 1) * 4), few(12);
  const Buffer pooled(count * 12), argmax(count * 12), gradient(points.size);
  fusegen_assignment cells = {rotations.as<float>(), starts.as<int32_t>(), few.as<int32_t>(), 3};
  size_t bytes;
  RUN(CALL(k_assign_workspace)(&rois, &bytes));
  const auto both_ways = [&](int is_average) {
    const fusegen_pooling forward = {rois.points, pooled.as<float>(), argmax.as<int32_t>(), 3,
                                     is_average};
    const fusegen_pooling backward = {forward.output, gradient.as<float>(), forward.argmax, 3,
                                      is_average};
    RUN(CALL(k_pool)(&rois, &cells, &forward, nullptr));
    RUN(CALL(k_pool_backward)(&rois, &cells, &backward, nullptr));
  };
  // Too little room loses points, but nothing reaches beyond it.
  CALL(k_assign)(&rois, &cells, Workspace(bytes).get());
  both_ways(1);

  const Buffer members(cells.starts[count] * 4);
  cells = {cells.rotations, cells.starts, members.as<int32_t>(), members.size / 4};
  RUN(CALL(k_assign)(&rois, &cells, Workspace(bytes).get()));
  for (int is_average = 0; is_average < 2; ++is_average) {
    both_ways(is_average);
    send(pooled);
    send(gradient);
  }
}

int main() {
  for (;;) {
    const Buffer key = receive(), earlier = receive(), matrix = receive(), weight = receive();
    const Buffer boxes = receive(), points = receive();
    fusegen_sweep sweep = {earlier.as<float>(), earlier.size / 4 / K_SWEEP_FLOATS, {}, 0.1};
    std::memcpy(sweep.matrix, matrix.bytes.get(), sizeof sweep.matrix);
    const fusegen_cloud cloud = {key.as<float>(), key.size / 4 / K_POINT_FLOATS, &sweep, 1, 0};

    size_t rows, bytes;
    RUN(k_capacity(&cloud, &rows));
    RUN(CALL(k_workspace)(&cloud, &bytes));
    const size_t row_bytes = K_ROW_ELEMENTS * sizeof(k_element);
    const Buffer values(rows * row_bytes), num_points(rows * 4), coors(rows * 16);
    fusegen_voxel_counts counts;
    fusegen_voxels voxels = {values.bytes.get(), num_points.as<int32_t>(), coors.as<int32_t>(),
                             rows, &counts};
    const Workspace enough(bytes), small(bytes - 1);
    EXPECT(FUSEGEN_BAD_ARGUMENT, CALL(k_run)(nullptr, &voxels, enough.get()));
    EXPECT(FUSEGEN_SMALL_WORKSPACE, CALL(k_run)(&cloud, &voxels, small.get()));
    EXPECT(WITHOUT_WORKSPACE, CALL(k_run)(&cloud, &voxels, nullptr));
    if (rows > 0) {
      --voxels.capacity;
      EXPECT(FUSEGEN_SMALL_OUTPUT, CALL(k_run)(&cloud, &voxels, enough.get()));
      ++voxels.capacity;
    }
    RUN(CALL(k_run)(&cloud, &voxels, enough.get()));
    send(voxels.voxels, counts.rows * row_bytes);
    send(voxels.coors, counts.rows * 16);
    send(&counts, sizeof counts);
    convolve(voxels, weight);
    pool(boxes, points);
  }
}
