"""English function words. Those of other languages are left to inverse document frequency."""

import pyarrow as pa
import pyarrow.compute as pc

_LISTED = """
a about above across after again against all almost along already also although always am among
an and another any are around as at be because been before being below besides between both but
by can cannot could did do does doing done down due during each either else enough especially etc
even ever every few for from further furthermore had has have having he hence her here hers him
his how however i if in indeed instead into is it its itself just may me might more moreover most
much must my namely neither nevertheless no nor not now of off often on once only onto or other
others otherwise our ours out over own per quite rather s same several shall she should since so
some still such than that the their theirs them themselves then there thereby therefore these they
this those though through throughout thus to together too toward towards under until up upon us
very via was we were what when where whereas whereby whether which while who whom whose why will
with within without would yet you your
"""
STOP_WORDS = frozenset(_LISTED.split())


def is_stop_word(words: pa.Array) -> pa.BooleanArray:
    """Which of these lower-case words are stop words. Ask before folding plurals."""
    return pc.is_in(words, value_set=pa.array(sorted(STOP_WORDS), words.type))
