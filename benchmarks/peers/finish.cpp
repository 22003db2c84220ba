// The end of a tuned OpenCV chain: split, then one scaled conversion for each plane, straight into
// the output. Python's OpenCV has no convertTo.
#include <opencv2/core.hpp>

struct Layout {
  int width, height, left, top, output_width, output_height;
  float scale[3], shift[3], fill[3];
  int swaps;
};

extern "C" void finish(const Layout* layout, uint8_t* pixels, size_t stride, float* output) {
  static cv::Mat planes[3];
  static const bool single = (cv::setNumThreads(1), true);
  (void)single;
  const cv::Rect content(layout->left, layout->top, layout->width, layout->height);
  cv::split(cv::Mat(content.size(), CV_8UC3, pixels, stride), planes);
  for (int c = 0; c < 3; ++c) {
    cv::Mat plane(layout->output_height, layout->output_width, CV_32F, output);
    planes[layout->swaps ? 2 - c : c].convertTo(plane(content), CV_32F, layout->scale[c],
                                                layout->shift[c]);
    const auto fill = [&](int y, int from, int to) {
      std::fill(plane.ptr<float>(y) + from, plane.ptr<float>(y) + to, layout->fill[c]);
    };
    for (int y = 0; y < plane.rows; ++y) {
      const bool has_content = y >= content.y && y < content.br().y;
      fill(y, 0, has_content ? content.x : plane.cols);
      if (has_content) fill(y, content.br().x, plane.cols);
    }
    output += plane.total();
  }
}
