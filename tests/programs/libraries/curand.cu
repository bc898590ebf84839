// A generator for the device gives the numbers of one for the host, whichever of its calls are cut.
// flags: -lcurand -std=c++17
#include "../compatibility/check.h"

#include <curand.h>

#include <cstring>
#include <vector>

#define CHECK_RAND(call) CHECK((call) == CURAND_STATUS_SUCCESS)

/// The fewest numbers that are cut.
constexpr size_t many = 1 << 20;

struct Generators {
  curandGenerator_t device, host;

  explicit Generators(curandRngType_t type) {
    CHECK_RAND(curandCreateGenerator(&device, type));
    CHECK_RAND(curandCreateGeneratorHost(&host, type));
  }
  ~Generators() { curandDestroyGenerator(device), curandDestroyGenerator(host); }

  template <class Setter, class Value>
  void set(Setter setter, Value value) {
    for (const curandGenerator_t generator : {device, host}) CHECK_RAND(setter(generator, value));
  }

  template <class T, class... Parameters>
  bool agree(curandStatus_t (*generate)(curandGenerator_t, T*, size_t, Parameters...), size_t n, Parameters... parameters) {
    T* numbers = nullptr;
    std::vector<T> got(n), wanted(n);
    CHECK_CUDA(cudaMalloc(&numbers, n * sizeof(T)));
    const curandStatus_t status = generate(device, numbers, n, parameters...);
    CHECK_CUDA(cudaMemcpy(got.data(), numbers, n * sizeof(T), cudaMemcpyDefault));
    CHECK_CUDA(cudaFree(numbers));
    return generate(host, wanted.data(), n, parameters...) == status &&
           (status != CURAND_STATUS_SUCCESS || std::memcmp(got.data(), wanted.data(), n * sizeof(T)) == 0);
  }
};

int main() {
  for (const curandRngType_t type : {CURAND_RNG_PSEUDO_DEFAULT, CURAND_RNG_PSEUDO_PHILOX4_32_10}) {
    Generators both(type);
    both.set(curandSetPseudoRandomGeneratorSeed, 7);
    both.set(curandSetGeneratorOffset, 12345);
    // Small calls come before and after those that are cut, and the latter end anywhere.
    CHECK(both.agree(curandGenerate, 77));
    CHECK(both.agree(curandGenerateUniform, many + 1001));
    CHECK(both.agree(curandGenerateNormal, many + 1, 0.0F, 1.0F));
    CHECK(both.agree(curandGenerateNormalDouble, 9000, 1.0, 2.0));
    both.set(curandSetGeneratorOffset, 3);
    CHECK(both.agree(curandGenerateUniformDouble, many));
    CHECK(both.agree(curandGenerateNormal, many + 10, 1.0F, 2.0F));
    // A new seed goes on from an offset that the earlier calls have moved.
    both.set(curandSetPseudoRandomGeneratorSeed, 8);
    CHECK(both.agree(curandGenerateUniform, 9000));
  }
  puts("PASS");
}
