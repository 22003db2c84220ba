/* What a call into a generated library returns. */
#ifndef FUSEGEN_STATUS_H_
#define FUSEGEN_STATUS_H_

typedef enum fusegen_status {
  FUSEGEN_OK = 0,
  FUSEGEN_BAD_ARGUMENT = 1,
  FUSEGEN_BAD_IMAGE = 2,
  FUSEGEN_BAD_BOX = 3,
  FUSEGEN_BAD_GEOMETRY = 4,
  FUSEGEN_SMALL_OUTPUT = 5,
  FUSEGEN_SMALL_WORKSPACE = 6,
  FUSEGEN_NO_MEMORY = 7,
  FUSEGEN_CUDA_ERROR = 8,
  FUSEGEN_BAD_SITES = 9
} fusegen_status;

static inline const char* fusegen_status_text(int status) {
  switch (status) {
    case FUSEGEN_OK:
      return "success";
    case FUSEGEN_BAD_ARGUMENT:
      return "a pointer is null or misaligned, or a count is out of range";
    case FUSEGEN_BAD_IMAGE:
      return "the image's size, format, depth or strides are invalid, or not for this kernel "
             "(subsampled formats need even sizes)";
    case FUSEGEN_BAD_BOX:
      return "the box is empty, inverted or not finite, or a region lies outside the image";
    case FUSEGEN_BAD_GEOMETRY:
      return "for this input a step's size is zero or too large, or a crop or pad does not fit";
    case FUSEGEN_SMALL_OUTPUT:
      return "the output is too small for the result";
    case FUSEGEN_SMALL_WORKSPACE:
      return "the workspace is too small";
    case FUSEGEN_NO_MEMORY:
      return "out of memory";
    case FUSEGEN_CUDA_ERROR:
      return "CUDA refused the launch; cudaGetLastError says why";
    case FUSEGEN_BAD_SITES:
      return "a site of the sparse tensor is out of range, or appears twice";
    default:
      return "unknown status";
  }
}

#endif
