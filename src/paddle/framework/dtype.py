"""The dtypes, by their names in `paddle`."""

from paddle._core.dtype import DataType

__all__ = [
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "double",
    "dtype",
    "float",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "half",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "pstring",
    "raw",
    "short",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

dtype = DataType

bool = dtype.BOOL
uint8 = dtype.UINT8
int8 = dtype.INT8
int16 = short = dtype.INT16
int32 = int = dtype.INT32
int64 = long = dtype.INT64
float16 = half = dtype.FLOAT16
bfloat16 = dtype.BFLOAT16
float32 = float = dtype.FLOAT32
float64 = double = dtype.FLOAT64
complex64 = cfloat = dtype.COMPLEX64
complex128 = cdouble = dtype.COMPLEX128

uint16 = dtype.UINT16
uint32 = dtype.UINT32
uint64 = dtype.UINT64
float8_e4m3fn = dtype.FLOAT8_E4M3FN
float8_e5m2 = dtype.FLOAT8_E5M2
pstring = dtype.PSTRING
raw = dtype.UNDEFINED
