// Prints the offset, kind and size of each scalar in a struct. tests/runtime/test_layouts.py
// generates an overload of `show` for each struct.
#include <cstdio>
#include <string>
#include <type_traits>

struct Probe {
  const char* struct_name;
  const void* start;
};

template <class T, std::enable_if_t<std::is_scalar_v<T>, int> = 0>
void show(const Probe& probe, const std::string& name, const T& member) {
  const char* kind = std::is_pointer_v<T>          ? "pointer"
                     : std::is_floating_point_v<T> ? "float"
                     : std::is_signed_v<T>         ? "signed"
                                                   : "unsigned";
  const auto offset =
      reinterpret_cast<const char*>(&member) - static_cast<const char*>(probe.start);
  std::printf("%s %s %td %s %zu\n", probe.struct_name, name.c_str(), offset, kind, sizeof(T));
}

template <class T, size_t N>
void show(const Probe& probe, const std::string& name, const T (&array)[N]) {
  for (size_t i = 0; i < N; ++i) show(probe, name + "[" + std::to_string(i) + "]", array[i]);
}

template <class T>
void show_struct(const char* name) {
  const T instance = {};
  std::printf("%s %zu\n", name, sizeof(T));
  show(Probe{name, &instance}, name, instance);
}

inline void show_enumerator(const char* name, int value) {
  std::printf("enumerator %s %d\n", name, value);
}
