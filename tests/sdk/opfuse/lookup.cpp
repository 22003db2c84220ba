// Lets ctypes reach the registry.
#include <cstdint>

#include "elena_registry.h"

extern "C" mmdeploy::elena::FuseFunc lookup(const char* name) {
  return mmdeploy::elena::FuseKernel::Get().GetFunc(name);
}
