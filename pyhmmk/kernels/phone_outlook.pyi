from numpy.typing import ArrayLike

class PhoneOutlook:
    def __init__(self, first_state: ArrayLike, states: ArrayLike) -> None: ...
