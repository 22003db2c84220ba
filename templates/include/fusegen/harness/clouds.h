// The harness of a voxel kernel: check every cloud, then time some. kernel.h comes before this.
#ifndef FUSEGEN_HARNESS_CLOUDS_H_
#define FUSEGEN_HARNESS_CLOUDS_H_

#include <fstream>

#include "../lidar/types.h"
#include "common.h"

namespace harness {

struct Scan {
  size_t start, count;  // its first float in points.bin, and its number of points
  std::array<double, 12> matrix;
  double time_lag;
};

struct CloudCase {
  const char* name;
  std::vector<Scan> scans;     // the key frame, then its sweeps
  uint32_t digest;             // of the reference's result
  uint64_t bytes, operations;  // 0 unless it is timed
};

// A case's arguments, on points in the memory of either device.
class CloudCall {
 public:
  CloudCall(const CloudCase& c, const float* points, bool is_dynamic) : is_dynamic_(is_dynamic) {
    for (const Scan& scan : c.scans) {
      sweeps_.push_back({points + scan.start, scan.count, {}, scan.time_lag});
      std::copy(scan.matrix.begin(), scan.matrix.end(), sweeps_.back().matrix);
    }
    cloud = {sweeps_[0].points, sweeps_[0].count, sweeps_.data() + 1, sweeps_.size() - 1, 0};
    kernel_capacity(&cloud, &capacity_);
    output.assign(voxels_at() + capacity_ * kRowBytes, kUnwritten);
  }

  // Returns the outputs' places in a buffer of the size of `output`.
  fusegen_voxels outputs(void* buffer) const {
    uint8_t* base = static_cast<uint8_t*>(buffer);
    return {base + voxels_at(), reinterpret_cast<int32_t*>(base + num_points_at()),
            reinterpret_cast<int32_t*>(base + kCoorsAt), capacity_,
            reinterpret_cast<fusegen_voxel_counts*>(base)};
  }

  // Of the counts, then the used rows of voxels, coors and num_points. Every NaN is the same one.
  uint32_t digest() const {
    fusegen_voxel_counts counts;
    std::memcpy(&counts, output.data(), sizeof counts);
    const size_t rows = std::min<size_t>(counts.rows, capacity_);
    Bytes used;
    const auto append = [&](size_t at, size_t bytes) {
      used.insert(used.end(), output.data() + at, output.data() + at + bytes);
    };
    append(0, sizeof counts);
    append(voxels_at(), rows * kRowBytes);
    constexpr bool is_half = sizeof(kernel_element) == 2;
    constexpr uint32_t magnitude = is_half ? 0x7fff : 0x7fffffff;
    constexpr uint32_t infinity = is_half ? 0x7c00 : 0x7f800000;
    const uint32_t nan = is_half ? 0x7e00 : 0x7fc00000;
    for (size_t at = sizeof counts; at < used.size(); at += sizeof(kernel_element)) {
      uint32_t bits = 0;
      std::memcpy(&bits, &used[at], sizeof(kernel_element));
      if ((bits & magnitude) > infinity) std::memcpy(&used[at], &nan, sizeof(kernel_element));
    }
    append(kCoorsAt, rows * 16);
    append(num_points_at(), is_dynamic_ ? 0 : rows * 4);
    return digest_of(used.data(), used.size());
  }

  fusegen_cloud cloud;
  Bytes output;

 private:
  static constexpr size_t kAlignment = 256, kCoorsAt = kAlignment;
  static constexpr size_t kRowBytes = KERNEL_ROW_ELEMENTS * sizeof(kernel_element);

  size_t num_points_at() const { return kCoorsAt + capacity_ * 16; }
  size_t voxels_at() const { return ((num_points_at() + capacity_ * 4) | (kAlignment - 1)) + 1; }

  std::vector<fusegen_sweep> sweeps_;
  size_t capacity_ = 0;
  bool is_dynamic_;
};

class CloudSuite {
 public:
  CloudSuite(std::vector<CloudCase> cases, size_t floats, bool is_dynamic)
      : cases_(std::move(cases)), points_(floats), is_dynamic_(is_dynamic) {}

  int run() {
    std::ifstream file("points.bin", std::ios::binary);
    if (!file.read(reinterpret_cast<char*>(points_.data()), points_.size() * sizeof(float))) {
      std::fprintf(stderr, "points.bin is missing or truncated; run this in its own folder\n");
      return 1;
    }
    return reporting_cuda_errors([&] {
      for (const CloudCase& c : cases_) run_case(c, false);
      if (failures_ || !has_rows_) {
        std::printf("Failed: %d differences%s.\n", failures_, has_rows_ ? "" : ", and no voxels");
        return 4;
      }
      std::printf("Exact: every kernel equals NumPy on %zu clouds.\n", cases_.size());
      if (cases_.back().bytes) print_heading("clouds/s");
      for (const CloudCase& c : cases_) {
        if (c.bytes) run_case(c, true);
      }
      return 0;
    });
  }

 private:
  void run_case(const CloudCase& c, bool timed) {
    const Row row = {c.name, 1, c.bytes, c.operations};
    for (const bool portable : {false, true}) {
      CloudCall call(c, points_.data(), is_dynamic_);
      const fusegen_voxels outputs = call.outputs(call.output.data());
      fusegen_options options = {};
      kernel_workspace(&call.cloud, &options.workspace_bytes);
      Bytes workspace(options.workspace_bytes);
      options.workspace = workspace.data();
      options.portable = portable;
      const auto run = [&] { return kernel_run(&call.cloud, &outputs, &options); };
      compare(portable ? "portable" : "CPU", c, run(), call);
      has_rows_ |= outputs.counts->rows > 0;
      if (timed && !portable) time_on_cpu(row, run);
    }
#ifdef HARNESS_CUDA
    // A case's scans lie one after another.
    const size_t first = c.scans[0].start;
    const size_t end = &c == &cases_.back() ? points_.size() : (&c)[1].scans[0].start;
    const size_t bytes = (end - first) * sizeof(float);
    const auto pinned = allocate(bytes, true), points = allocate(points_.size() * sizeof(float));
    std::copy_n(points_.data() + first, end - first, static_cast<float*>(pinned.get()));
    float* const device_points = static_cast<float*>(points.get());
    const auto upload = [&](cudaStream_t stream) {
      copy(device_points + first, pinned.get(), bytes, stream);
    };

    CloudCall call(c, device_points, is_dynamic_);
    fusegen_options options = {};
    kernel_workspace_cuda(&call.cloud, &options.workspace_bytes);
    const auto workspace = allocate(options.workspace_bytes), output = allocate(call.output.size());
    options.workspace = workspace.get();
    const fusegen_voxels outputs = call.outputs(output.get());
    const auto run = [&](cudaStream_t stream) {
      options.stream = stream;
      const fusegen_status status = kernel_run_cuda(&call.cloud, &outputs, &options);
      if (status == FUSEGEN_CUDA_ERROR) throw CudaFailure{cudaGetLastError()};
      return status;
    };
    upload(nullptr);
    copy(output.get(), call.output.data(), call.output.size(), nullptr);
    const fusegen_status status = run(nullptr);
    copy(call.output.data(), output.get(), call.output.size(), nullptr);
    check(cudaStreamSynchronize(nullptr));
    compare("CUDA", c, status, call);
    if (timed) time_on_cuda(row, upload, run);
#endif
  }

  void compare(const char* back_end, const CloudCase& c, fusegen_status status,
               const CloudCall& call) {
    if (!status && call.digest() == c.digest) return;
    ++failures_;
    std::printf("%s, on %s: %s\n", back_end, c.name,
                status ? fusegen_status_text(status) : "the values differ");
  }

  std::vector<CloudCase> cases_;
  std::vector<float> points_;
  bool is_dynamic_, has_rows_ = false;
  int failures_ = 0;
};

}  // namespace harness

#endif
