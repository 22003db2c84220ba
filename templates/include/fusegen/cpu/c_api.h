// The C interface on the CPU. The workspace holds a shared head first, then each thread's scratch.
#ifndef FUSEGEN_CPU_C_API_H_
#define FUSEGEN_CPU_C_API_H_

#include "../c_api.h"
#include "store.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Planes, since crops of them are normalised in place.
constexpr Layout kSharedLayout = Layout::kChw;

template <class Pipeline>
fusegen_status query_workspace(const Pipeline& pipeline, Images images,
                               const fusegen_tensor* tensor, const fusegen_options* options,
                               size_t* bytes) {
  if (!bytes) return FUSEGEN_BAD_ARGUMENT;
  *bytes = 0;
  if (images.count == 0) return FUSEGEN_OK;
  const CallLayout<Pipeline> call(pipeline, images, tensor);
  if (call.status) return call.status;
  const fusegen_options given = options ? *options : fusegen_options{};
  const auto measure = [&](const auto& work) {
    const auto scratch = [&] { *bytes = maximum(*bytes, scratch_bytes(pieces_of(work), given)); };
    return try_catch(scratch) ? FUSEGEN_OK : FUSEGEN_NO_MEMORY;
  };
  const fusegen_status status =
      call.template each_work<kSharedLayout>(nullptr, nullptr, measure, [](size_t, size_t) {});
  *bytes += call.shared_bytes();
  return status;
}

template <class Pipeline>
fusegen_status run(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                   const fusegen_options* options) {
  using Value = typename StageOf<Pipeline>::Value;
  if (images.count == 0) return FUSEGEN_OK;
  const CallLayout<Pipeline> call(pipeline, images, tensor);
  if (const fusegen_status status = check_call(call, images, tensor)) return status;
  fusegen_options given = options ? *options : fusegen_options{};
  const size_t shared_bytes = call.shared_bytes();
  uint8_t* shared = static_cast<uint8_t*>(given.workspace);
  if (shared) {
    if (given.workspace_bytes < shared_bytes) return FUSEGEN_SMALL_WORKSPACE;
    given.workspace = shared + shared_bytes;
    given.workspace_bytes -= shared_bytes;
  }
  fusegen_status status = FUSEGEN_NO_MEMORY;
  try_catch([&] {
    Arena heap(nullptr, 0);
    if (shared_bytes && !shared) shared = heap.take<uint8_t>(shared_bytes);
    status = call.template each_work<kSharedLayout>(
        tensor->data, shared,
        [&](const auto& work) { return write_pieces(pieces_of(work), given); },
        [&](size_t offset, size_t values) {
          std::memset(static_cast<Value*>(tensor->data) + offset, pipeline.zero_byte(),
                      values * sizeof(Value));
        });
  });
  return status;
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
