// Stands in for the MMDeploy SDK's registry of fused kernels: the same names, and nothing else.
#ifndef TESTS_ELENA_REGISTRY_H_
#define TESTS_ELENA_REGISTRY_H_

#include <map>
#include <string>

namespace mmdeploy {
namespace elena {

using FuseFunc = void (*)(void*, uint8_t*, int, int, const char*, int, int, const char*, int, int,
                          int, int, float, float, float, float, float, float, int, int, int, int,
                          int, int, float, float*, int, int);

struct FuseKernel {
  std::map<std::string, FuseFunc> functions;

  static FuseKernel& Get() {
    static FuseKernel registry;
    return registry;
  }

  FuseFunc GetFunc(const std::string& name) const {
    const auto found = functions.find(name);
    return found == functions.end() ? nullptr : found->second;
  }
};

struct FuseKernelRegister {
  FuseKernelRegister(const std::string& name, FuseFunc function) {
    FuseKernel::Get().functions.emplace(name, function);
  }
};

}  // namespace elena
}  // namespace mmdeploy

#define REGISTER_FUSE_KERNEL(id, name, function) \
  static ::mmdeploy::elena::FuseKernelRegister registered_##id##_##function(name, function);

#endif
