"""The gpunode command. Its engine lives in the collection gpunode.toolkit, which is installed beside it."""
