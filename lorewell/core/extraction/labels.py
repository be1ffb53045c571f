"""What the labeller says of each word, as columns of chances. A change here needs a new fit.

`benchmarks/data/statements/README.md` explains each role, relation and flag by examples.
"""

RELATIONS = tuple(
    """name age birthday lives_in comes_from staying_at works_at works_as works_in studies_at
    studies speaks marital_status partner is diet allergic_to has_condition takes dose likes
    favourite has kin uses does did plan wants value item about died instruction forget
    private""".split()  # noqa: SIM905
)
FLAGS = ("not", "ended", "new", "brief", "months")

OUTSIDE, OPENS, CONTINUES, SUBJECT, ATTRIBUTE = range(5)
"""A word's place in a clause is one of the first three. Its role is any: an object opens too."""

CLAUSE = slice(0, 3)
ROLE = slice(3, 8)
RELATION = slice(8, 8 + len(RELATIONS))
FLAG = slice(RELATION.stop, RELATION.stop + len(FLAGS))
UNREAL = FLAG.stop
"""The text is a joke, a supposition, role-play or someone else's words."""
FOREIGN = UNREAL + 1
"""The text is not English."""
OUTDATES = FOREIGN + 1
"""The clause outdates something that was said before."""
STATE = slice(OUTDATES + 1, None)
"""The network's last hidden layer."""

TOPIC = slice(0, 384)
"""Of a word's vector, the encoder's last layer. The network reads the rest."""
