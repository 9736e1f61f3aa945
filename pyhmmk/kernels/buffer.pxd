from libc.stdlib cimport realloc


cdef struct Buffer:
    void* data
    size_t size


cdef inline bint reserve(Buffer* buffer, size_t size) noexcept nogil:
    """Grow to at least `size` bytes. Returns False if memory ran out."""
    cdef void* grown
    if size > buffer.size:
        grown = realloc(buffer.data, size + size // 2)
        if grown == NULL:
            return False
        buffer.data, buffer.size = grown, size + size // 2
    return True


cdef inline int out_of_memory() except -1 with gil:
    raise MemoryError
