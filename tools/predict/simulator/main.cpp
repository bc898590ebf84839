// Usage: mekc-simulate JOB RECORDING
// The part of mekc-predict that needs SimGrid. Prints the outcome as JSON.
#include "tools/predict/simulator/simulation.h"

#include <nlohmann/json.hpp>

#include <fstream>
#include <iostream>

using namespace mekong::prediction;

namespace {

constexpr const char* activity_names[] = {"kernel",        "whole_kernel", "transfer",
                                          "upload",        "download",     "host_memory",
                                          "device_memory", "planning",     "submission"};

template <class Value>
bool read(std::istream& file, Value& value) {
  return bool(file.read(reinterpret_cast<char*>(&value), sizeof value));
}

Recording read_recording(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (std::uint32_t version = 0; !read(file, version) || version != format_version)
    throw std::runtime_error("'" + path + "' is not a recording of this version");
  Recording recording;
  for (Operation operation; read(file, operation);) {
    if (operation.kind != Operation::Kind::name) {
      recording.operations.push_back(operation);
      continue;
    }
    std::string name(operation.number, ' ');
    file.read(name.data(), std::ssize(name));
    recording.kernels.push_back({name, operation.whole});
  }
  if (file.gcount() != 0) throw std::runtime_error("'" + path + "' is cut short");
  return recording;
}

using nlohmann::json;

json to_json(Phase phase, const Recording& recording) {
  json path = json::array();
  for (const auto& [cause, seconds] : phase.critical_path)
    path.push_back(
        {{"activity", activity_names[static_cast<int>(cause.activity)]},
         {"kernel", cause.kernel == no_kernel ? "" : recording.kernels[cause.kernel].name},
         {"seconds", seconds}});
  const auto bytes = [&](Activity activity) { return std::int64_t(phase.bytes[activity]); };
  return {{"critical_path", path},
          {"bytes",
           {{"host_to_device", bytes(Activity::upload)},
            {"device_to_host", bytes(Activity::download)},
            {"between_devices", bytes(Activity::transfer)},
            {"between_nodes", std::int64_t(phase.bytes_between_nodes)}}}};
}

json to_json(const Outcome& outcome, const Recording& recording) {
  json kernels = json::array(), repetition;
  for (std::size_t i = 0; i < recording.kernels.size(); ++i)
    kernels.push_back({{"name", recording.kernels[i].name},
                       {"is_guessed", recording.kernels[i].is_guessed},
                       {"launch_seconds", outcome.kernels[i].launch_seconds},
                       {"work_seconds", outcome.kernels[i].work_seconds}});
  if (const std::optional<Repetition>& found = outcome.repetition)
    repetition = {{"first", found->first},
                  {"period", found->period},
                  {"laps", found->laps},
                  {"steady_laps", found->steady_laps()},
                  {"early_seconds", outcome.early_seconds},
                  {"steady", to_json(outcome.steady, recording)},
                  {"ending", to_json(outcome.ending, recording)}};
  json all = to_json(outcome.whole, recording);
  all.update({{"kernels", kernels},
              {"repetition", repetition},
              {"end_seconds", outcome.end_seconds},
              {"launches", outcome.launches},
              {"reads_results", outcome.reads_results},
              {"commands", outcome.commands},
              {"runtime_seconds", outcome.runtime_seconds},
              {"program_seconds", outcome.program_seconds}});
  return all;
}

} // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("it takes a job and a recording; use mekc-predict");
  const Job job = read_job(argv[1]);
  const Recording recording = read_recording(argv[2]);
  std::cout << to_json(simulate(job, recording), recording) << '\n';
} catch (const std::exception& failure) {
  std::cerr << "mekc-simulate: error: " << failure.what() << '\n';
  return 1;
}
