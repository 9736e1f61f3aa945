"""The checksum of HTK's feature files: the data, as one number in base 65536, modulo 36897."""

from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MODULUS = 36897
    BLOCK = 256

# With the powers of the base at hand, a block is a dot product and needs one division.
cdef uint16_t place_values[BLOCK]
cdef uint64_t block_value = 1
for position in range(BLOCK - 1, -1, -1):
    place_values[position] = block_value
    block_value = block_value * 65536 % MODULUS


def checksum(const unsigned char[::1] data, bint big_endian):
    cdef Py_ssize_t n_words = data.shape[0] // 2, done = 0, n, i
    cdef uint16_t words[BLOCK]
    cdef uint16_t one = 1
    cdef bint swap = big_endian == (<unsigned char*>&one)[0]
    cdef uint64_t total = 0
    while done < n_words:
        # The odd words come first, where leading zeros change nothing.
        n = (n_words - done - 1) % BLOCK + 1
        for i in range(BLOCK - n):
            words[i] = 0
        memcpy(&words[BLOCK - n], &data[2 * done], 2 * n)
        if swap:
            for i in range(BLOCK):
                words[i] = words[i] << 8 | words[i] >> 8
        total *= block_value
        for i in range(BLOCK):
            total += <uint32_t>words[i] * place_values[i]
        total %= MODULUS
        done += n
    return total
