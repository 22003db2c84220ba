// As much of the MMDeploy SDK's C++ interface as a Transform of ours touches, with host memory for
// every device. It takes the place of fusegen/sdk/mmdeploy.h; test_real_sdk.py uses the real one.
#define FUSEGEN_SDK_MMDEPLOY_H_

#include <any>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace mmdeploy {

enum ErrorCode { eSuccess, eInvalidArgument };
enum class DataType { kFLOAT, kINT8 };
enum class PixelFormat { kBGR, kRGB, kGRAYSCALE, kUnheardOf = 6 };
inline std::string to_string(PixelFormat format) {
  const char* const names[] = {"BGR", "RGB", "GRAYSCALE"};
  return format == PixelFormat::kUnheardOf ? "invalid_format_enum"
                                           : names[static_cast<int>(format)];
}

template <class T>
using Result = ErrorCode;
inline ErrorCode success() { return eSuccess; }
inline ErrorCode Status(ErrorCode code) { return code; }
[[noreturn]] inline void throw_exception(ErrorCode) { throw std::invalid_argument("config"); }

struct Device {
  std::string name;
  explicit Device(const char* platform) : name(platform) {}
  bool is_host() const { return name == "cpu"; }
  bool operator!=(const Device& other) const { return name != other.name; }
};
inline const char* GetPlatformName(const Device& device) { return device.name.c_str(); }

struct Buffer {
  size_t size;
  std::shared_ptr<char[]> bytes;
  Buffer(Device, size_t n) : size(n), bytes(new char[n]) {}
  void* GetNative() const { return bytes.get(); }
};

using TensorShape = std::vector<int64_t>;
struct TensorDesc {
  Device device;
  DataType type;
  TensorShape shape;
  std::string name;
};

struct Tensor : Buffer {
  TensorDesc desc;
  explicit Tensor(const TensorDesc& d)
      : Buffer(d.device, std::accumulate(d.shape.begin(), d.shape.end(),
                                         d.type == DataType::kFLOAT ? 4 : 1, std::multiplies<>())),
        desc(d) {}
  template <class T = void>
  T* data() const {
    return static_cast<T*>(GetNative());
  }
  const TensorShape& shape() const { return desc.shape; }
  DataType data_type() const { return desc.type; }
  Device device() const { return desc.device; }
  size_t byte_size() const { return size; }
};

struct Mat {
  int rows, columns;
  PixelFormat format;
  DataType depth;
  void* pixels;
  Device where;
  int height() const { return rows; }
  int width() const { return columns; }
  int channel() const { return format == PixelFormat::kGRAYSCALE ? 1 : 3; }
  PixelFormat pixel_format() const { return format; }
  DataType type() const { return depth; }
  Device device() const { return where; }
  template <class T>
  T* data() const {
    return static_cast<T*>(pixels);
  }
};

struct Value {
  using Array = std::vector<Value>;
  double number = 0;
  std::any thing;
  Array items;
  std::map<std::string, Value> members;

  Value() = default;
  Value(std::initializer_list<Value> list) : items(list) {}
  Value(Array list) : items(list) {}
  Value(const char* text) : thing(text) {}
  Value(const Mat& mat) : thing(mat) {}
  Value(const Tensor& tensor) : thing(tensor) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Value(T x) : number(static_cast<double>(x)) {}

  template <class T>
  T get() const {
    if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<T>(number);
    } else {
      return std::any_cast<T>(thing);
    }
  }
  template <class T>
  bool is_any() const {
    return thing.type() == typeid(T);
  }
  bool contains(const std::string& key) const { return members.count(key); }
  bool is_array() const { return !items.empty(); }
  size_t size() const { return items.size(); }
  auto begin() const { return items.begin(); }
  auto end() const { return items.end(); }
  const Value& operator[](int i) const { return items[i]; }
  const Value& operator[](const std::string& key) const { return members.at(key); }
  Value& operator[](const std::string& key) { return members[key]; }
};

struct Transform {
  virtual ~Transform() = default;
  virtual Result<void> Apply(Value& data) = 0;
};

inline std::map<std::string, std::function<std::unique_ptr<Transform>(const Value&)>> transforms;

namespace operation {

struct Context {
  Device where{"cpu"};
  std::vector<Buffer> tracked;
  Device device() const { return where; }
  Context& stream() { return *this; }
  void Track(const Buffer& buffer) { tracked.push_back(buffer); }
  void Track(const Mat&) {}
  ErrorCode Wait() { return eSuccess; }
  void* GetNative() { return nullptr; }
};

inline Context& gContext() {
  static Context context;
  return context;
}

inline Mat Secure(const Mat& mat, const Device&, Context&) { return mat; }

inline Tensor Secure(Tensor tensor, const Device& device, Context&) {
  tensor.desc.device = device;
  return tensor;
}

}  // namespace operation
}  // namespace mmdeploy

inline void log_error(const std::string& format, const std::string& argument = "") {
  std::fprintf(stderr, "%s %s\n", format.c_str(), argument.c_str());
}

#define MMDEPLOY_ERROR ::log_error
#define TRY_WITH(_1, _2, chosen, ...) chosen
#define TRY_ASSIGN(declaration, value) declaration = value
#define TRY_CHECK(result) \
  if (const ::mmdeploy::ErrorCode code = result) return code
#define OUTCOME_TRY(...) TRY_WITH(__VA_ARGS__, TRY_ASSIGN, TRY_CHECK, )(__VA_ARGS__)
#define MMDEPLOY_REGISTER_TRANSFORM(type) \
  [[maybe_unused]] const bool registered = (::mmdeploy::transforms[#type] = [](const Value& config) { \
    return std::make_unique<type>(config);                                                         \
  }, true);
