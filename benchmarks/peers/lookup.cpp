// Lets Python find a registered kernel.
#include <cstdint>

#include "elena_registry.h"

extern "C" mmdeploy::elena::FuseFunc lookup(const char* name) {
  return mmdeploy::elena::FuseKernel::Get().GetFunc(name);
}
