"""Damaging a file, for tests that it is then read or refused."""

from hypothesis import strategies as st

_JUNK = st.binary(max_size=6) | st.sampled_from([b"\t", b"1e999", b"nan", b"-", b'"', b"9" * 30, b"0", b"\xff" * 4])
damages = st.tuples(st.floats(0, 1), st.none() | st.integers(0, 30), _JUNK)


def damaged(data, damage, within=None):
    """Junk in place of some of the first `within` bytes. Without a length, as many as the junk has."""
    where, length, junk = damage
    start = int(where * min(within or len(data), len(data)))
    return data[:start] + junk + data[start + (len(junk) if length is None else length) :]
