"""What the .proto files promise, a line for each element. Run this to add new ones to the baseline."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

PROTO = Path(__file__).resolve().parents[2] / "proto"
BASELINE = PROTO / "baseline.txt"


def promises(directory=PROTO):
    with tempfile.NamedTemporaryFile() as out:
        files = [path.relative_to(directory) for path in directory.rglob("*.proto")]
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--descriptor_set_out={out.name}", *files]
        subprocess.run(command, cwd=directory, check=True)
        descriptors = FileDescriptorSet.FromString(out.read())
    return {line for file in descriptors.file for line in _file(file)}


def baseline():
    return {line.strip() for line in BASELINE.read_text(encoding="utf-8-sig").splitlines()} - {""}


def _file(file):
    yield from _types(file.package, file.message_type, file.enum_type)
    for service in file.service:
        for call in service.method:
            request = "stream " * call.client_streaming + call.input_type[1:]
            response = "stream " * call.server_streaming + call.output_type[1:]
            yield f"{file.package}.{service.name}.{call.name}: rpc ({request}) returns ({response})"


def _types(scope, messages, enums):
    for enum in enums:
        yield from (f"{scope}.{enum.name}.{value.name} = {value.number}" for value in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        yield f"{name}: message"
        yield from (f"{name}.{field.name} = {field.number}: {_type(message, field)}" for field in message.field)
        yield from _types(name, message.nested_type, message.enum_type)


def _type(message, field):
    name = field.type_name[1:] or FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    if field.proto3_optional:
        return f"optional {name}"
    if field.HasField("oneof_index"):
        return f"{name} in oneof {message.oneof_decl[field.oneof_index].name}"
    return f"repeated {name}" if field.label == field.LABEL_REPEATED else name


if __name__ == "__main__":
    current = promises()
    if broken := sorted(baseline() - current):
        sys.exit("\n".join(["these were removed or changed; put them back, and add new ones beside them:", *broken]))
    BASELINE.write_text("".join(f"{line}\n" for line in sorted(current)))
