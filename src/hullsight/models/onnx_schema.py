"""The part of ONNX's file format that detection reads and edits.

Importing `onnx` would add about 0.4 s to the start of every `detect`. Protobuf keeps the fields
that are left out here, and writes them back unchanged.
"""

from google.protobuf import descriptor_pb2, message_factory

# Each field's number and type, from onnx.proto. A star marks a repeated one.
FIELDS = {
    "ModelProto": "ir_version 1 int64, graph 7 GraphProto, opset_import 8 *OperatorSetIdProto, "
    "metadata_props 14 *StringStringEntryProto",
    "OperatorSetIdProto": "version 2 int64",
    "StringStringEntryProto": "key 1 string, value 2 string",
    "GraphProto": "node 1 *NodeProto, name 2 string, initializer 5 *TensorProto, "
    "input 11 *ValueInfoProto, output 12 *ValueInfoProto, value_info 13 *ValueInfoProto",
    "NodeProto": "input 1 *string, output 2 *string, op_type 4 string, attribute 5 *AttributeProto",
    "AttributeProto": "name 1 string, f 2 float, i 3 int64, ints 8 *int64, type 20 int32",
    "TensorProto": "dims 1 *int64, data_type 2 int32, float_data 4 *float, name 8 string, "
    "raw_data 9 bytes",
    "ValueInfoProto": "name 1 string, type 2 TypeProto",
    "TypeProto": "tensor_type 1 Tensor",
    "Tensor": "elem_type 1 int32, shape 2 TensorShapeProto",
    "TensorShapeProto": "dim 1 *Dimension",
    "Dimension": "dim_value 1 int64",
}
FLOAT, UINT8, INT8, FLOAT16, BFLOAT16 = 1, 2, 3, 10, 16
ATTRIBUTE_INT, ATTRIBUTE_INTS = 2, 7


def _describe() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_schema.proto")
    for message, fields in FIELDS.items():
        described = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields.split(",")):
            label = "LABEL_REPEATED" if kind.startswith("*") else "LABEL_OPTIONAL"
            kind = kind.lstrip("*")
            typed = {"type_name": kind} if kind in FIELDS else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=name, number=int(number), label=label, **typed)
    return file


MESSAGES = message_factory.GetMessages([_describe()])
