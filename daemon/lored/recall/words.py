"""Built-in weights for how informative a term is, whatever the store holds.

Document frequencies alone are not enough: in a store of five memories, "should" is as rare as "pgbouncer".
"""

from lored.index.terms import is_unspaced, terms_of

_GRAMMAR = """
a about above after again all also am an and any anything are aren as at be because been before being below between
both but by can cannot could couldn did didn do does doesn doing don done down during each either else even ever every
everything few for from further had has hasn have having he her here hers him his how i if in into is isn it its
itself just let may me might more most much must my no nor not nothing now of off ok okay on once one only onto or
other our ours out over per please quite rather really same shall she should shouldn so some something still such
than thank thanks that the their them then there these they this those though through thus to too under until up upon
us very via was wasn we were what when where whether which while who whom whose why will with within without won would
yes yet you your
"""

# Everyday words of programming talk, of requests to an agent, and of error messages.
_EVERYDAY = """
able actually add ahead allow already always another answer app application apply approach argument around ask attempt
available avoid back bad base begin best better big bin bit block body break bring broken bug build call careful case
cause change check class clean clear close code come command comment common complete config configuration contain
content continue copy correct create current data day default define delete describe detail dev development different
directory document easy edit empty end enough ensure entry error everyone example exception exist exit expect explain
fail failure false fatal feature field file final find fine finish first fix folder follow found full function general
get give go good got great handle happen hard hello help hi home idea implement important improve include info
information input inside instead invalid issue item js json keep key kind know large last later latest least leave
lesson lib like line list little load local long look lot made main make manual many matter mean memory message method
minute miss mode modify module move name need never new next nice none note null number object old open option order
output own package page part pass path people place plan point possible prefer present previous print problem process
program project proper provide put py python question quick read ready real reason recent refactor remember remove
rename replace repo repository request require result return review right root rule run save say script second see
seem send sentence service set setting setup short show side simple since single small source specific src start state
status step stop string stuff support sure system take task tell test text thing think three time tmp today tool top
traceback true try ts turn two txt type understand unknown update use user usr usual valid value variable version wait
want warning way week well whole word work write wrong
directly exactly fast faster property server simply slow usually
"""

GRAMMAR = frozenset(terms_of(_GRAMMAR))
EVERYDAY = frozenset(terms_of(_EVERYDAY)) - GRAMMAR
_EVERYDAY_WEIGHT = 0.35


def informativeness(term: str) -> float:
    """How informative a term is: 1 for an ordinary word, less for a very common one, more for a code or a compound."""
    if term in GRAMMAR:
        return 0.0
    if term in EVERYDAY:
        return _EVERYDAY_WEIGHT
    if not term.isascii() and is_unspaced(term):
        # Such scripts are indexed as overlapping pairs of characters, about two to a word, and as single characters.
        return 0.7 if len(term) == 2 else 0.2
    if len(term) == 1 or (term.isdigit() and len(term) < 3):
        return 0.15
    if len(term) == 2:
        return 0.6
    return 1.3 if len(term) >= 11 or (len(term) >= 5 and not term.isalpha() and not term.isdigit()) else 1.0


def content_size(terms: frozenset[str]) -> float:
    """A fast estimate of how much a set of terms says, counted in ordinary words."""
    everyday = len(terms & EVERYDAY)
    return len(terms) - len(terms & GRAMMAR) - everyday + everyday * _EVERYDAY_WEIGHT
