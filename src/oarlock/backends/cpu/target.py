"""The processor that code is generated for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    #: LLVM's list, such as "+avx2,+fma,-avx512f".
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    @property
    def converts_float16(self) -> bool:
        """Whether there are instructions between float16 and float32."""
        return self.has("f16c") or not self.is_x86

    @property
    def follows_many_streams(self) -> bool:
        """Whether the processor's own prefetchers are known to keep up with dozens of operands."""
        return self.cpu == "znver5"
