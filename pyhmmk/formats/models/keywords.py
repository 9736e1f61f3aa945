"""The vocabulary and constants of HTK's model definition language."""

from pyhmmk.errors import InputError

BINARY_CODES = {
    "<BEGINHMM>": 0, "<ENDHMM>": 2, "<NUMMIXES>": 3, "<NUMSTATES>": 4, "<STREAMINFO>": 5,
    "<VECSIZE>": 6, "<NULLD>": 7, "<POISSOND>": 8, "<GAMMAD>": 9, "<RELD>": 10, "<GEND>": 11,
    "<DIAGC>": 12, "<FULLC>": 13, "<STATE>": 15, "<TMIX>": 16, "<MIXTURE>": 17, "<STREAM>": 18,
    "<SWEIGHTS>": 19, "<MEAN>": 20, "<VARIANCE>": 21, "<INVCOVAR>": 22, "<GCONST>": 24,
    "<TRANSP>": 27, "<DPROB>": 28, "<HMMSETID>": 119, "<XFORM>": 23, "<XFORMKIND>": 90,
    "<PARENTXFORM>": 91, "<NUMXFORMS>": 92, "<XFORMSET>": 93, "<LINXFORM>": 94, "<OFFSET>": 95,
    "<BIAS>": 96, "<LOGDET>": 97, "<BLOCKINFO>": 98, "<BLOCK>": 99, "<BASECLASS>": 100,
    "<XFORMWGTSET>": 102, "<CLASSXFORM>": 103, "<MMFIDMASK>": 104, "<ADAPTKIND>": 107,
    "<PREQUAL>": 108, "<INPUTXFORM>": 109,
}  # fmt: skip
KEYWORDS = {code: keyword for keyword, code in BINARY_CODES.items()}

UNSUPPORTED = {
    symbol: feature
    for feature, symbols in {
        "duration models": "~d <DURATION> <POISSOND> <GAMMAD> <RELD> <GEND>",
        "Cholesky covariances": "~c <LLTC> <LLTCOVAR>",
        "transform covariances": "~x <XFORMC> <XFORM>",
        "inverted variances": "<INVDIAGC>",
        "nuisance dimensions kept in the models": "<PROJSIZE>",
        "macros for parts of transforms": "~f ~g ~y",
        "the regression classes of HTK 3.2": "<RCLASS> <REGTREE>",
        "HTS's extensions": "~p <MSDINFO>",
        "the macro files of HTK 1": "<USE>",
    }.items()
    for symbol in symbols.split()
}

# A <DPROB> value d stands for the probability exp(-d / DPROB_SCALE).
DPROB_SCALE = 2371.8
DPROB_ZERO = 32767
SUM_TOLERANCE = 0.01 + 1e-6  # HTK's, for weights and transitions, plus the rounding of floats

LARGEST_COUNT = 32767  # counts are shorts in binary files
LARGEST_VECTOR = 8191  # what a feature file's header can describe
MOST_COMPONENTS = 50_000_000  # repeat counts would let a small file ask for any amount of memory

# Keys of `ModelSet.file_options`.
SET_ID = "HMMSETID"
TIED_MIXTURES = "TMIX"


def unexpected(symbol: str, wanted: str) -> InputError:
    if not symbol:
        return InputError(f"the file ends where {wanted} should follow; was it cut short?")
    if symbol in UNSUPPORTED:
        return InputError(f"{symbol} ({UNSUPPORTED[symbol]}) is not supported")
    return InputError(f"expected {wanted}, found {symbol}")
