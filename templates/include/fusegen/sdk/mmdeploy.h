// The SDK's own headers. The pragma silences their warnings.
#ifndef FUSEGEN_SDK_MMDEPLOY_H_
#define FUSEGEN_SDK_MMDEPLOY_H_

#ifdef __GNUC__
#pragma GCC system_header
#endif

#include "mmdeploy/core/logger.h"
#include "mmdeploy/core/mat.h"
#include "mmdeploy/core/tensor.h"
#include "mmdeploy/core/utils/formatter.h"
#include "mmdeploy/operation/managed.h"
#include "mmdeploy/preprocess/transform/transform.h"

#endif
