// On the CPU a workspace is optional.
#ifndef FUSEGEN_LIDAR_CPU_WORKSPACE_H_
#define FUSEGEN_LIDAR_CPU_WORKSPACE_H_

#include <memory>
#include <new>

#include "../workspace.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

template <class Scratch, class Job, class Work>
fusegen_status with_scratch(const Job& job, const fusegen_options* options, Work work) {
  fusegen_options own = {};
  std::unique_ptr<char[]> memory;
  if (!options || !options->workspace) {
    own.workspace_bytes = bytes_of<Scratch>(job);
    memory.reset(new (std::nothrow) char[own.workspace_bytes]);
    if (!memory) return FUSEGEN_NO_MEMORY;
    own.workspace = memory.get();
    options = &own;
  }
  return in_workspace<Scratch>(job, options, work);
}

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
