"""HTK's file formats, a module each. The folders hold those of other programs, and our own."""
