from array import array

def edit_script(
    reference: array[int],
    hypothesis: array[int],
    nist: bool,
    block_cells: int = ...,
    diagonal_first: bool = ...,
) -> bytes: ...
