// Requests on standard input and answers on standard output, for drivers that a test keeps running.
#ifndef TESTS_PIPE_H_
#define TESTS_PIPE_H_

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

// Exactly `size` bytes, so that AddressSanitizer sees any access beyond them.
struct Buffer {
  size_t size;
  std::unique_ptr<uint8_t[]> bytes;

  explicit Buffer(size_t n) : size(n), bytes(new uint8_t[n]) { std::memset(bytes.get(), 0xcd, n); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(bytes.get());
  }
};

inline Buffer receive() {
  uint64_t size = 0;
  if (std::fread(&size, sizeof size, 1, stdin) != 1) std::exit(0);
  Buffer buffer(size);
  if (std::fread(buffer.bytes.get(), 1, size, stdin) != size) std::exit(2);
  return buffer;
}

inline void send(const void* bytes, uint64_t size) {
  std::fwrite(&size, sizeof size, 1, stdout);
  std::fwrite(bytes, 1, size, stdout);
  std::fflush(stdout);
}

#endif
