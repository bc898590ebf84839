// Gang code must agree with thread code, which is not vectorised, on kernels full of divergence.
// CPUGEN_TEST_SEEDS sets the number of batches, for a longer run.
#include "tests/cpugen/harness.h"

#include <catch2/catch.hpp>

#include <cstdlib>
#include <numeric>
#include <random>

using namespace mekc::test;

namespace {

constexpr unsigned input_size = 8192, outputs_per_thread = 9;

/// Writes kernels that are free of races and undefined behaviour, and that end.
class KernelWriter {
public:
  explicit KernelWriter(unsigned seed) : random_(seed) {}

  std::string kernel(const std::string& name, bool has_rows) {
    uses_warps_ = below(4) == 0;
    uses_barriers_ = below(3) != 0;
    fields_ = pick({"2", "3", "4"});
    return std::string(has_rows ? "#define Y threadIdx.y\n#define ROWS blockDim.y\n"
                                : "#define Y 0\n#define ROWS 1\n") +
           "extern \"C\" __global__ void " + name +
           R"((const unsigned* in, unsigned* out, unsigned n) {
      __shared__ unsigned cells[256], tile[13][22];
      const unsigned size = blockDim.x * ROWS, rank = Y * blockDim.x + threadIdx.x;
      const unsigned id = blockIdx.x * size + rank, total = gridDim.x * size;
      unsigned *records = out + 4 * total, *bins = out + 8 * total;
      unsigned v0 = id, v1 = n, v2 = threadIdx.x, v3 = in[id], local[4] = {};
      )" +
           std::string(uses_barriers_ ? "cells[rank] = id; for (unsigned i = rank; i < 13 * 22; i "
                                        "+= size) (&tile[0][0])[i] = i; __syncthreads();"
                                      : "") +
           statements(3, true, false) +
           "out[id] ^= v0 + 3 * v1 + 5 * v2 + 7 * v3 + local[n % 4];\n" + last_atomic() +
           "}\n#undef Y\n#undef ROWS\n";
  }

private:
  unsigned below(unsigned limit) { return random_() % limit; }
  std::string number(unsigned limit) { return std::to_string(below(limit)) + "u"; }
  std::string pick(std::initializer_list<std::string> choices) {
    return choices.begin()[below(choices.size())];
  }
  std::string variable() { return pick({"v0", "v1", "v2", "v3"}); }

  std::string last_atomic() {
    if (below(2)) return "";
    return "if(" + condition() + ")" +
           pick({"__nvvm_atom_add_gen_i((int*)", "__nvvm_atom_max_gen_ui("}) + "bins+" +
           pick({"n", value(1)}) + "%50,v1);\n";
  }

  /// Reads that neighbouring lanes make apart, in runs, or together.
  std::string patterned_read() {
    const std::string row = pick({"id", "id%" + pick({"n", "20"}), value(1) + "%512"});
    const std::string record = "in[" + row + "*" + pick({"4", "7", "(n%8)"}) + "+";
    return pick({record + "1]*3+" + record + "0]+5*" + record + pick({"2]", "3]"}),
                 "in[id/" + pick({"n", "20"}) + "*40+id%" + pick({"n", "20"}) + "]",
                 "in[id/" + pick({"n", "64"}) + "]", "in[id*" + pick({"2", "3"}) + "]"});
  }

  std::string record_write() {
    const unsigned written = below(3) ? std::stoul(fields_) : 1 + below(4), first = below(4);
    std::string text;
    for (unsigned field = 0; field < written; ++field)
      text += "(records+id*" + fields_ + ")[" + std::to_string(first + field) + "%" + fields_ +
              "]=" + value(1) + ";";
    return text + "\n";
  }

  std::string value(unsigned depth) {
    // Clang makes poison of a constant divided by a constant zero.
    if (depth == 0)
      return pick({variable(), variable(), "id", "threadIdx.x", "n", "(1+" + number(40) + ")"});
    const std::string left = value(depth - 1), right = value(depth - 1);
    return "(" +
           pick({left + pick({"+", "-", "+", "^", "*", "/", "%"}) + right, left + "+" + number(9),
                 left + pick({"*2", "*3", ">>5", "&31", "&~15u", "|1"}),
                 left + "<4096?in[" + left + "]:1", "in[" + left + "%4096]",
                 "local[" + left + "%4]",
                 "unsigned((" + pick({"0ull+", "0ll+(int)"}) + left + ")*5>>31)"}) +
           ")";
  }

  std::string condition() {
    const std::string comparison = pick({"", "(int)"}) + value(below(2)) +
                                   pick({"<(int)", ">(int)", ">=", "!=", "=="}) + value(below(2));
    return pick({comparison, comparison, value(1) + "&4", "n>" + number(40),
                 "threadIdx.x<32&&" + comparison});
  }

  std::string patterned_statement(bool together) {
    const std::string target = variable();
    switch (below(together && uses_barriers_ ? 11 : 7)) {
    case 0:
    case 1:
      return target + "+=" + patterned_read() + ";\n";
    case 2:
      return record_write();
    case 3: // Each lane walks along a row, or a list.
      return pick({"for(unsigned j=0;j<n-13;++j)" + target + "=" + target + "*3+in[id*(n%7)+j];\n",
                   "for(unsigned j=in[id]%9;j<in[id+1]%16;++j)" + target + "+=in[in[j]];\n"});
    case 4: // Gangs pause, and agree on the counter.
      return "for(unsigned z=n%2;z<n%5;++z)out[id+total*z]+=z+" + target + "++;\n";
    case 5:
      return "out[id+total*(id/n%4)]+=" + value(1) + ";\n";
    case 6: // Gangs run in lockstep.
      return "{float sum=0;for(unsigned j=0;j<" + pick({"n", "13"}) +
             ";++j)sum+=((const float*)in)[" + pick({"id+j", "Y+j*32+threadIdx.x"}) + "];" +
             target + "+=__builtin_bit_cast(unsigned,sum);}\n";
    case 8: // The last gangs are idle.
      return "__syncthreads();if(" + pick({"rank", "threadIdx.x", "threadIdx.x/32"}) +
             pick({"<", "<=", "==", ">"}) + pick({"n", "2", "64", "blockIdx.x*30"}) +
             ")cells[rank]+=" + value(1) + ";__syncthreads();\n";
    case 9:
      return "cells[rank]=v0;__syncthreads();for(unsigned s=size/2;s>0;s/=2){"
             "if(rank<s)cells[rank]+=cells[rank+s]*s;__syncthreads();}" +
             target + "+=cells[0];__syncthreads();\n";
    case 7: // A row of threads fills a longer row of a tile.
      return "for(unsigned "
             "x=threadIdx.x;x<22;x+=blockDim.x)tile[Y][x]=in[id-threadIdx.x+(x<2?0:x-2)];"
             "__syncthreads();" +
             target + "+=tile[Y][threadIdx.x%3];__syncthreads();\n";
    default:
      return "tile[" +
             pick({"rank/20][rank%20", "rank/22][rank%22", "(int)rank/22][(int)rank%22"}) +
             "]=v1;__syncthreads();" + target +
             "+=tile[rank/22][rank%22%20]+cells[rank/n];__syncthreads();\n";
    }
  }

  /// All live threads of the block are together where `together` holds.
  std::string statement(unsigned depth, bool together, bool in_loop) {
    const auto inner = [&](bool still_together, bool loop) {
      return "{\n" + statements(depth - 1, still_together, loop) + "}\n";
    };
    const std::string counter = "i" + std::to_string(depth);
    if (below(4) == 0) return patterned_statement(together);
    switch (below(depth == 0 ? 5 : 11)) {
    case 0:
      return pick({"local[" + value(1) + "%4]", "out[id+total*" + number(4) + "]",
                   "out[id+total*(" + value(0) + "%4)]"}) +
             "+=" + value(1) + ";\n";
    case 1:
      if (together && uses_barriers_)
        return "cells[rank]=" + variable() + ";__syncthreads();" + variable() + "+=cells[" +
               value(1) + "%size];__syncthreads();\n";
      return in_loop && !together ? "if(" + condition() + ")" + pick({"break;\n", "continue;\n"})
                                  : "";
    case 2:
      if (uses_warps_ && together)
        return variable() + "+=" +
               pick({"__nvvm_vote_ballot_sync(~0u," + condition(),
                     "__nvvm_shfl_sync_idx_i32(~0u,v3," + value(1) + ",31"}) +
               ");\n";
      return below(3) == 0 ? "if(" + value(1) + "%7==3)return;\n" : "";
    case 3:
    case 4:
      return variable() + pick({"=", "+="}) + value(2) + ";\n";
    case 5:
    case 6:
      return "if(" + condition() + ")" + inner(false, in_loop && !together) +
             (below(2) ? "else" + inner(false, in_loop && !together) : "");
    case 7:
      return "if((n+blockIdx.x)&" + number(4) + ")" + inner(together, in_loop);
    case 8:
      return "for(unsigned " + counter + "=0;" + counter + "<(n+blockIdx.x)%4;++" + counter + ")" +
             inner(together, true);
    default:
      return "for(unsigned " + counter + "=" + pick({"id", value(1) + "%64"}) + ";" + counter +
             "<99;" + counter + "+=" + pick({"23", "total"}) + "){v3+=in[" + counter + "];" +
             inner(false, true) + "}\n";
    }
  }

  std::string statements(unsigned depth, bool together, bool in_loop) {
    std::string text;
    for (unsigned count = 1 + below(3) + depth / 3; count > 0; --count)
      text += statement(depth, together, in_loop);
    return text;
  }

  std::mt19937 random_;
  bool uses_warps_ = false, uses_barriers_ = false;
  std::string fields_; ///< Of the record that each thread writes.
};

} // namespace

TEST_CASE("random kernels give the same result in gangs as thread by thread") {
  const char* wanted = std::getenv("CPUGEN_TEST_SEEDS");
  const unsigned seed = GENERATE_COPY(range(0U, wanted ? unsigned(std::stoul(wanted)) : 2U));
  KernelWriter writer(seed);
  std::vector<std::string> kernels(12);
  const auto has_rows = [](std::size_t index) { return index % 2 == 0; };
  for (std::size_t index = 0; index < kernels.size(); ++index)
    kernels[index] = writer.kernel("k" + std::to_string(index), has_rows(index));
  const auto image = mekong::cpu::Image::load(
      compile_image(std::accumulate(kernels.begin(), kernels.end(), std::string()),
                    // Without AVX-512, masks take other paths.
                    seed % 2 && __builtin_cpu_supports("avx2") ? "x86-64-v3" : "native"));

  std::vector<unsigned> input(input_size);
  std::ranges::generate(input, [random = std::mt19937(seed)]() mutable { return random() % 70; });
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    using Blocks = std::vector<std::pair<unsigned, unsigned>>;
    for (const auto& [x, y] : has_rows(index) ? Blocks{{64, 2}, {32, 3}, {16, 5}, {8, 3}, {37, 2}}
                                              : Blocks{{256, 1}, {160, 1}, {32, 1}, {74, 1}}) {
      const auto run = [&, x = x, y = y](Checker* checker) {
        constexpr unsigned blocks = 4;
        std::vector<unsigned> out(outputs_per_thread * blocks * x * y);
        REQUIRE_FALSE(launch(*image->find_kernel("k" + std::to_string(index)),
                             {.grid = {blocks, 1, 1}, .block = {x, y, 1}, .checker = checker},
                             input.data(), out.data(), 19 + seed % 8));
        return out;
      };
      CAPTURE(seed, x, y, kernels[index]);
      Checker checker;
      REQUIRE((run(nullptr) == run(&checker)));
    }
  }
}
