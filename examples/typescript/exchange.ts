// Exchanges Programs and FlatTensors with Python, through the bindings that `make regen` writes.
//
//   exchange describe FILE    print what a Program or a FlatTensor holds
//   exchange copy IN OUT      read one into plain objects, and write those out again
//   exchange program OUT      write a small Program
//   exchange data OUT         write a small FlatTensor
//
// docs/languages.md says how to build it.

import { readFileSync, writeFileSync } from "node:fs";

import { Builder, ByteBuffer } from "flatbuffers";

import * as pte from "../../build/ts/executorch-flatbuffer.js";
import * as ptd from "../../build/ts/flat-tensor-flatbuffer.js";

type Contents = pte.ProgramT | ptd.FlatTensorT;

function read(path: string): Contents {
  const bytes = new ByteBuffer(new Uint8Array(readFileSync(path)));
  if (pte.Program.bufferHasIdentifier(bytes)) return pte.Program.getRootAsProgram(bytes).unpack();
  if (ptd.FlatTensor.bufferHasIdentifier(bytes)) return ptd.FlatTensor.getRootAsFlatTensor(bytes).unpack();
  throw new Error(`${path} is neither a Program nor a FlatTensor`);
}

function write(contents: Contents, path: string): void {
  const builder = new Builder();
  if (contents instanceof pte.ProgramT) {
    pte.Program.finishProgramBuffer(builder, contents.pack(builder));
  } else {
    ptd.FlatTensor.finishFlatTensorBuffer(builder, contents.pack(builder));
  }
  writeFileSync(path, builder.asUint8Array());
}

function shape({ scalarType, sizes }: pte.TensorT | ptd.TensorLayoutT): string {
  return `${pte.ScalarType[scalarType]}[${sizes}]`;
}

function describeProgram(program: pte.ProgramT): void {
  for (const plan of program.executionPlan) {
    console.log(`method ${plan.name}`);
    for (const op of plan.operators) console.log(`operator ${op.name}.${op.overload}`);
    for (const { val } of plan.values) {
      if (val instanceof pte.IntT) console.log(`int ${val.intVal}`);
      if (val instanceof pte.TensorT) {
        const name = val.extraTensorInfo ? ` ${val.extraTensorInfo.fullyQualifiedName ?? ""}` : "";
        console.log(`tensor ${shape(val)}${name}`);
      }
    }
  }
}

function describeData(data: ptd.FlatTensorT): void {
  for (const { key, segmentIndex, tensorLayout } of data.namedData) {
    const { size, offset } = data.segments[segmentIndex];
    console.log(`${key} ${tensorLayout ? shape(tensorLayout) : "blob"}, ${size} bytes at ${offset}`);
  }
}

function smallProgram(): pte.ProgramT {
  const weight = new pte.TensorT(pte.ScalarType.FLOAT, 0, [2, 3], [0, 1]);
  weight.extraTensorInfo = new pte.ExtraTensorInfoT(0n, "fc.weight", pte.TensorDataLocation.EXTERNAL);
  const call = new pte.InstructionT(pte.InstructionArguments.KernelCall, new pte.KernelCallT(0, [0, 1]));

  const plan = new pte.ExecutionPlanT("forward");
  plan.values = [
    new pte.EValueT(pte.KernelTypes.Tensor, weight),
    new pte.EValueT(pte.KernelTypes.Int, new pte.IntT(-9007199254740993n)),
  ];
  plan.operators = [new pte.OperatorT("aten::mul", "Scalar_out")];
  plan.chains = [new pte.ChainT([], [], [call])];
  return new pte.ProgramT(0, [plan]);
}

function smallData(): ptd.FlatTensorT {
  const layout = new ptd.TensorLayoutT(pte.ScalarType.FLOAT, [2, 3], [0, 1]);
  return new ptd.FlatTensorT(0, [new ptd.DataSegmentT(1n << 40n, 24n)], [new ptd.NamedDataT("fc.weight", 0, layout)]);
}

const [job, ...paths] = process.argv.slice(2);
if (job === "describe" && paths.length === 1) {
  const contents = read(paths[0]);
  contents instanceof pte.ProgramT ? describeProgram(contents) : describeData(contents);
} else if (job === "copy" && paths.length === 2) {
  write(read(paths[0]), paths[1]);
} else if ((job === "program" || job === "data") && paths.length === 1) {
  write(job === "program" ? smallProgram() : smallData(), paths[0]);
} else {
  console.error("usage: exchange describe FILE | copy IN OUT | program OUT | data OUT");
  process.exitCode = 2;
}
