// Exchanges Programs and FlatTensors with Python, through the bindings that `make regen` writes.
//
//   exchange describe FILE    verify a Program or a FlatTensor, and print what it holds
//   exchange copy IN OUT      read one into C++ objects, and write those out again
//   exchange program OUT      write a small Program
//   exchange data OUT         write a small FlatTensor
//
// docs/languages.md says how to build it.

#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "flat_tensor_generated.h"
#include "program_generated.h"

namespace pte = executorch_flatbuffer;
namespace ptd = flat_tensor_flatbuffer;

namespace {

// One of the two is set.
struct Contents {
  std::unique_ptr<pte::ProgramT> program;
  std::unique_ptr<ptd::FlatTensorT> data;
};

Contents Read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  flatbuffers::Verifier as_program(bytes.data(), bytes.size());
  if (pte::VerifyProgramBuffer(as_program)) return {pte::UnPackProgram(bytes.data()), nullptr};
  flatbuffers::Verifier as_data(bytes.data(), bytes.size());
  if (ptd::VerifyFlatTensorBuffer(as_data)) return {nullptr, ptd::UnPackFlatTensor(bytes.data())};
  throw std::runtime_error(path + " is neither a valid Program nor a valid FlatTensor");
}

void Write(const Contents& contents, const std::string& path) {
  flatbuffers::FlatBufferBuilder builder;
  if (contents.program) {
    pte::FinishProgramBuffer(builder, pte::Program::Pack(builder, contents.program.get()));
  } else {
    ptd::FinishFlatTensorBuffer(builder, ptd::FlatTensor::Pack(builder, contents.data.get()));
  }
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

std::string Shape(pte::ScalarType type, const std::vector<int32_t>& sizes) {
  std::string text;
  for (int32_t size : sizes) text += (text.empty() ? "" : ",") + std::to_string(size);
  return std::string(pte::EnumNameScalarType(type)) + "[" + text + "]";
}

void Describe(const pte::ProgramT& program) {
  for (const auto& plan : program.execution_plan) {
    std::cout << "method " << plan->name << "\n";
    for (const auto& op : plan->operators) std::cout << "operator " << op->name << "." << op->overload << "\n";
    for (const auto& value : plan->values) {
      if (const auto* number = value->val.AsInt()) std::cout << "int " << number->int_val << "\n";
      if (const auto* tensor = value->val.AsTensor()) {
        std::cout << "tensor " << Shape(tensor->scalar_type, tensor->sizes);
        if (tensor->extra_tensor_info) std::cout << " " << tensor->extra_tensor_info->fully_qualified_name;
        std::cout << "\n";
      }
    }
  }
}

void Describe(const ptd::FlatTensorT& data) {
  for (const auto& entry : data.named_data) {
    const auto& segment = data.segments.at(entry->segment_index);
    const auto& layout = entry->tensor_layout;
    std::cout << entry->key << " " << (layout ? Shape(layout->scalar_type, layout->sizes) : "blob") << ", "
              << segment->size << " bytes at " << segment->offset << "\n";
  }
}

template <typename T>
T& Append(std::vector<std::unique_ptr<T>>& list) {
  return *list.emplace_back(std::make_unique<T>());
}

Contents SmallProgram() {
  pte::TensorT weight;
  weight.scalar_type = pte::ScalarType::FLOAT;
  weight.sizes = {2, 3};
  weight.dim_order = {0, 1};
  weight.extra_tensor_info = std::make_unique<pte::ExtraTensorInfoT>();
  weight.extra_tensor_info->fully_qualified_name = "fc.weight";
  weight.extra_tensor_info->location = pte::TensorDataLocation::EXTERNAL;
  pte::IntT number;
  number.int_val = -9007199254740993;
  pte::KernelCallT call;
  call.args = {0, 1};

  auto program = std::make_unique<pte::ProgramT>();
  auto& plan = Append(program->execution_plan);
  plan.name = "forward";
  Append(plan.values).val.Set(std::move(weight));
  Append(plan.values).val.Set(std::move(number));
  auto& op = Append(plan.operators);
  op.name = "aten::mul";
  op.overload = "Scalar_out";
  Append(Append(plan.chains).instructions).instr_args.Set(std::move(call));
  return {std::move(program), nullptr};
}

Contents SmallData() {
  auto data = std::make_unique<ptd::FlatTensorT>();
  auto& segment = Append(data->segments);
  segment.offset = uint64_t{1} << 40;
  segment.size = 24;
  auto& entry = Append(data->named_data);
  entry.key = "fc.weight";
  entry.tensor_layout = std::make_unique<ptd::TensorLayoutT>();
  entry.tensor_layout->scalar_type = pte::ScalarType::FLOAT;
  entry.tensor_layout->sizes = {2, 3};
  entry.tensor_layout->dim_order = {0, 1};
  return {nullptr, std::move(data)};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string job = argc > 1 ? argv[1] : "";
  if (job == "describe" && argc == 3) {
    const Contents contents = Read(argv[2]);
    contents.program ? Describe(*contents.program) : Describe(*contents.data);
  } else if (job == "copy" && argc == 4) {
    Write(Read(argv[2]), argv[3]);
  } else if ((job == "program" || job == "data") && argc == 3) {
    Write(job == "program" ? SmallProgram() : SmallData(), argv[2]);
  } else {
    throw std::runtime_error("usage: exchange describe FILE | copy IN OUT | program OUT | data OUT");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
