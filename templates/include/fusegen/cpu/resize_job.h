// What every resampler starts from.
#ifndef FUSEGEN_CPU_RESIZE_JOB_H_
#define FUSEGEN_CPU_RESIZE_JOB_H_

#include "../filter.h"
#include "dispatch.h"

namespace fusegen {
namespace {
namespace cpu {

struct ResizeJob {
  Resampling resampling;
  Span columns;  // of the result
  Span source;   // enough columns of the input to compute them

  ResizeJob(Filter filter, const Resampling& how, Span wanted) : resampling(how), columns(wanted) {
    const Axis& x = how.x;
    const double stretch = is_pillow(filter) ? maximum(x.scale, 1.) : 1.;
    const double reach = filter_radius(filter) * stretch + 1;
    const int begin = maximum(floor_int(wanted.begin * x.scale - reach), 0);
    source = {begin, minimum(ceil_int(wanted.end() * x.scale + reach), x.from) - begin};
  }

  // How many of these columns of one channel fall in the vector body of OpenCV's interleaved row.
  int columns_in_body(int lanes, int channel, int channels) const {
    const int body = vector_body(resampling.x.to * channels, lanes);
    return clamped(divide_up(body - channel, channels) - columns.begin, 0, columns.size);
  }
};

template <class Weight, int N>
TapRange copy_taps(const Taps<Weight, N>& taps, Weight* weights) {
  for (int k = 0; k < N; ++k) weights[k] = taps.weight[k];
  return {taps.first, N};
}

// A resampler that keeps the results of its horizontal pass for the vertical one.
template <class Sum, class Out, class In = uint8_t>
class TwoPassRows : public Computed<Out> {
 protected:
  using Between = typename Sum::Result;

  TwoPassRows(Rows<In>& source, const ResizeJob& job, int column_taps, int rows_held,
              const Context& context)
      : Computed<Out>(job.columns.size, source.channels, context),
        job_(job),
        across_(source, job.columns.size, column_taps, context),
        cache_(rows_held, job.columns.size, source.channels, context) {}
  ~TwoPassRows() = default;

  // `taps_of(x, weights)` is asked for each column of the whole result that is wanted, in order.
  template <class TapsOf>
  void aim(TapsOf&& taps_of) {
    const int begin = job_.columns.begin;
    across_.aim(job_.source, [&](int x, auto* weights) { return taps_of(begin + x, weights); });
  }

  // `ahead` says how many rows further on one that is needed soon lies.
  Row<const Between> row(int y, int ahead = 2) {
    y = job_.resampling.y.inside(y);
    return cache_.get(y, [&](Row<Between> to) { across_(y, ahead, to); });
  }

  const ResizeJob job_;

 private:
  Across<Sum, In> across_;
  RowCache<Between> cache_;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
