"""Allowlisted words that are also personal names, and the words that show a name next to them."""

AMBIGUOUS_GIVEN_NAMES = """
    al ash bill don gene mark marks may page peg ray will long lip chin hila carina trace major max
    sheldon levin montgomery quinton salem avalon ryle"""
AMBIGUOUS_SURNAMES = """
    blue north red
    arch arm back base black blood blunt body bone bones border bright cage call clear close coil colon
    come cross curve day days deep dense early edge fair field fields fine first flow free french gap glass
    good green gross ground hair hazy head heart high hole hour large last lay lead level little loop low
    lower lung main male mass mask march middle minor more near needle new ng nil note pain patch pick place
    plain port porter post power powers prior proper read ready rest right said shadow shallow sharp short
    side sign single small smooth still stable swan tell thick thin time tiny tip top wall walls way weeks
    well wells white wide wire young hickman swann ganz gans gantz mahurkar tesio shaldon broviac groshong
    hohn ryles blakemore shiley foley kerley blake jackson pratt penrose"""
# Mostly Chinese, Korean and Vietnamese names. They count only where no ordinary word follows.
FUNCTION_WORD_NAMES = "an so do he her him my can than ten to in on oh no"
# These follow "will" and "may" as verbs.
VERB_NAMES = (
    "back call clear close come cross lead loop mask note page pick place read rest sign still tell well"
)

NAME_LABELS = "patient pt name surname cc attn"
CREDENTIALS = "md rn np phd mbbs frcr crna rrt"
PASSIVE_CONTACT_VERBS = (
    "notified informed aware paged called phoned telephoned told contacted alerted acknowledged"
)
ROLES = "team icu unit physician clinician provider radiology telephone phone findings result results"
