/* Runs two generated libraries on the image from standard input, with SIMD and then without, and
 * writes the tensors. The arguments are the width, the height and a box. It is both C and C++. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "first.h"
#include "second.h"

static uint8_t pixels[1 << 22];
static float values[3 * 640 * 640];

static int write_tensor(fusegen_status status, const fusegen_shape* shape) {
  const size_t count = (size_t)shape->channels * shape->height * shape->width;
  return status == FUSEGEN_OK && fwrite(values, sizeof(float), count, stdout) == count;
}

int main(int count, char** arguments) {
  fusegen_image image;
  fusegen_options options;
  fusegen_shape first, second;
  const fusegen_tensor output = {values, sizeof values, 0, 0};
  if (count != 7 || fread(pixels, 1, sizeof pixels, stdin) == 0) return 2;
  memset(&image, 0, sizeof image);
  memset(&options, 0, sizeof options);
  image.planes[0] = pixels;
  image.width = atoi(arguments[1]);
  image.height = atoi(arguments[2]);
  image.has_box = 1;
  image.box.x0 = atof(arguments[3]);
  image.box.y0 = atof(arguments[4]);
  image.box.x1 = atof(arguments[5]);
  image.box.y1 = atof(arguments[6]);
  if (first_shape(&image, 1, &first) || second_shape(&image, 1, &second)) return 1;
  for (options.threads = 2; options.portable < 2; ++options.portable) {
    if (!write_tensor(first_run(&image, 1, &output, &options), &first)) return 1;
    if (!write_tensor(second_run(&image, 1, &output, &options), &second)) return 1;
  }
  return 0;
}
