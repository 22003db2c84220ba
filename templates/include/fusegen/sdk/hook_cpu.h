// Runs a hook's stage on the calling thread.
#ifndef FUSEGEN_SDK_HOOK_CPU_H_
#define FUSEGEN_SDK_HOOK_CPU_H_

#include "../cpu/store.h"
#include "hook.h"

namespace fusegen {
namespace {
namespace sdk {

// Returns an error, or null.
template <Layout L, class Stage>
const char* run(const Stage& stage, const fusegen_image&, float* tensor, void* /*stream*/) {
  cpu::store<L>(stage, tensor);
  return nullptr;
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
