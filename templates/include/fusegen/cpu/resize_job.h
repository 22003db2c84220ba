// What all resamplers share: the columns to compute, and their taps.
#ifndef FUSEGEN_CPU_RESIZE_JOB_H_
#define FUSEGEN_CPU_RESIZE_JOB_H_

#include "../filter.h"
#include "rows.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

struct ResizeJob {
  Filter filter;
  Resampling resampling;
  Span columns;  // of the result
  Span source;   // enough columns of the input to compute them

  ResizeJob(Filter kind, const Resampling& how, Span wanted)
      : filter(kind), resampling(how), columns(wanted) {
    const Axis& x = how.x;
    const double stretch = stretches(filter) ? maximum(x.scale, 1.) : 1.;
    const double reach = filter_radius(filter) * stretch + 1;
    const int begin = maximum(floor_int(wanted.begin * x.scale - reach), 0);
    source = {begin, minimum(ceil_int(wanted.end() * x.scale + reach), x.from) - begin};
  }

  // What the taps of the columns depend on.
  auto key() const {
    const Resampling& r = resampling;
    return TableKey<>().with(filter, r.x, r.method, r.is_area_upscale, r.x_bits, columns, source);
  }

  // Prepares a pass that calls `taps_of(x, weights)` for each wanted column x of the result, in
  // order. The taps may depend on anything in `resampling` but its rows.
  template <class Pass, class TapsOf>
  void prepare(Pass& pass, int tap_limit, const Context& context, const TapsOf& taps_of) const {
    pass.prepare(key(), source, columns.size, tap_limit, context,
                 [&](int x, auto* weights) { return taps_of(columns.begin + x, weights); });
  }

  // How many of these columns of one channel fall in the vector body of OpenCV's interleaved row.
  int columns_in_body(int lanes, int channel, int channels) const {
    const int body = vector_body(resampling.x.to * channels, lanes);
    return clamped(divide_up(body - channel, channels) - columns.begin, 0, columns.size);
  }
};

// The source pixel of nearest, or of bilinear where it lands on the centres of pixels.
inline int only_tap(const Resampling& r, const Axis& axis, int i) {
  return r.method == Method::kNearest ? nearest_tap(axis, i) : centre_position(axis, i).pixel;
}

template <class Weight, int N>
TapRange copy_taps(const Taps<Weight, N>& taps, Weight* weights) {
  for (int k = 0; k < N; ++k) weights[k] = taps.weight[k];
  return {taps.first, N};
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
