/* Prints the first pixel of two libraries' results, from C. */
#include <stdio.h>

#include "bytes.h"
#include "detector.h"

int main(void) {
  static const uint8_t pixel[3] = {9, 12, 21};
  static detector_element floats[3 * 32 * 32];
  static bytes_element levels[3 * 32 * 32];
  const fusegen_image image = {.planes = {pixel}, .width = 1, .height = 1};
  const fusegen_tensor first = {.data = floats, .bytes = sizeof floats};
  const fusegen_tensor second = {.data = levels, .bytes = sizeof levels};
  if (detector_run(&image, 1, &first, NULL) || bytes_run(&image, 1, &second, NULL)) return 1;
  printf("%g %d\n", floats[0], levels[0]);
  return 0;
}
