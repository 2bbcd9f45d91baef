"""Cue phrases for device status, negation, temporality and recommendations."""

from inference.reports.vocabulary.tags import PhraseTable, Tag

FILLERS = """
    the a an this these there its their also again still just only very slightly slight somewhat mildly
    minimally relatively fairly quite marginally borderline bit little approximately approx about roughly
    around some circa estimated sided approach region area been be being tunneled tunnelled nontunneled
    nontunnelled untunnelled temporary permanent indwelling bore caliber calibre anterior mid middle
    portion aspect third grossly essentially otherwise further apparently clearly definitely definite
    radiographically radiopaque patient pt xxxx"""

_PLACED = (
    "position|positions|positioning|positioned|placement|placed|location|located|sited|situated|height|depth"
)

CUES: PhraseTable = {
    (Tag.TIP, ""): "tip|tips|termination|terminus, distal end|ends|extent|extremity",
    (Tag.ENDS, "one"): "terminates|ends|stops|reaches|lies|sits|rests|resides|projects",
    (Tag.ENDS, ""): """
        terminate|end|terminating|ending|stopping|reaching|lie|lying|sitting|resting|project|projecting""",
    (Tag.IS, "one"): """
        is|has|appears|measures|extends|courses|passes|enters|crosses|runs|travels|loops|curls|turns,
        ascends|descends, shows|demonstrates|follows""",
    (Tag.IS, ""): "are|have|appear|measure|extend|pass",
    (Tag.IT, ""): "it|they|which",
    (Tag.SEEN, ""): """
        seen|visualized|visualised|visible|identified|present|demonstrated|evident|apparent|appreciated,
        noted|shown, redemonstrated|detected|observed|described|found, in place|situ,
        in|within field of view, can followed|traced|seen|identified|visualized""",
    (Tag.POSITION, ""): f"{_PLACED}, level, level of, in position",
    (Tag.NEW, ""): """
        new|newly|inserted|reinserted|reinsertion|insertion|introduced|replacement,
        placement|insertion|addition of, re inserted|insertion""",
    (Tag.ANOTHER, ""): "another|second|additional|separate|other|remaining",
    (Tag.COUNT, "2"): "two|2, pair of",
    (Tag.COUNT, "3"): "three",
    (Tag.STABLE, ""): """
        stable|unchanged|unaltered|similar|same|remains|remain|persists|persistent|continued|constant,
        no|without significant|appreciable|substantial? interval? change|changes|movement,
        not significantly? changed|moved, as before|previously, from|since before""",
    (Tag.REMOVED, ""): """
        removed|removal|discontinued|discontinuation|explanted|explantation|extracted|gone|dced,
        decannulated|remove, taken|pulled|come|came|is|are|now out, d / c d|ed?, dc d,
        completely|fully|entirely withdrawn, withdrawn completely|entirely""",
    (Tag.REMOVED, "out"): "out",
    (Tag.REPLACED, "by"): """
        replaced|exchanged|substituted|changed|swapped|converted|switched out? by|with|for|to,
        exchanged|changed over wire|guidewire for, given way to""",
    (Tag.REPLACED, ""): "replaced|exchanged|changed|rewired",
    (Tag.REPLACING, ""): """
        replaces|replacing, in place of, instead of""",
    (Tag.REPLACING, "of"): "replacement|exchange|conversion of, conversion from",
    (Tag.NONE, ""): "none|nil|absent",
    (Tag.ASSESSMENT, "satisfactory"): f"""
        satisfactory|satisfactorily|appropriate|appropriately|adequate|adequately|acceptable|acceptably,
        good|ok|okay,
        correct|correctly|proper|properly|optimal|optimally|ideal|fine|satis|suitable|suitably|excellent,
        ideally|well|normal|normally|standard|expected|usual|unremarkable|safe|desired|conventional|typical
        {_PLACED}, well seated, position|positioning is? normal|unremarkable|standard,
        within|in normal|acceptable|target|desired|recommended|expected range|limits,
        no repositioning|adjustment is? needed|required|necessary""",
    (Tag.ASSESSMENT, "high"): """
        high|shallow, high riding|lying, too proximal|cephalad|cranial|short|superior, too far out|up,
        not far|deep enough, higher than ideal|optimal|desired|expected|recommended|usual,
        proximally positioned""",
    (Tag.ASSESSMENT, "low"): """
        low|deep|deeply, low lying, too distal|caudal|close|near|long|advanced, too far in|down?,
        over advanced, overadvanced,
        lower|deeper|closer than ideal|optimal|desired|expected|recommended|usual""",
    (Tag.MOVE, "low"): """
        withdrawn|withdrawal|withdrawing|retracted|retraction|retracting|pullback|pulled|raised|pulling,
        backing, pulled|pulling|drawn|drawing|backed|backing|moved|brought|coming back|off|up,
        backed|backing out, repositioned|repositioning|moved proximally|higher|cranially|superiorly,
        proximal repositioning""",
    (Tag.MOVE, "high"): """
        advanced|advancement|advancing|lowered|deeper, pushed|pushing in|down?, inserted deeper,
        repositioned|repositioning|moved distally|lower|caudally|deeper, distal repositioning""",
    (Tag.MOVE, ""): """
        repositioned|repositioning|adjusted|adjustment|redirected|moved|migrated|resited,
        re positioned|sited""",
    (Tag.ORDER, "low"): """
        to withdrawn|retracted, withdraw|retract|pull, come back|up,
        may|might withdrawn|retracted|pulled back?,
        pull|draw|back|bring|move back|out|up|off,
        pull it|tube back""",
    (Tag.ORDER, "high"): "to|may|might advanced, advance|push, go in|down",
    (Tag.ORDER, ""): "reposition|adjust",
    (Tag.DISPLACED, ""): """
        malpositioned|malposition|misplaced|misdirected|aberrant|coiled|coils|curled|looped|flipped,
        ascending|upward, upwards|superiorly|cranially|retrograde|contralateral|ipsilateral|up""",
    (Tag.RESOLVED, ""): "resolved|corrected|resolution|rectified, correction of",
    (Tag.NOW, ""): """
        now|currently|today|presently|subsequently|finally,
        current|final|latest|subsequent|repeat|present|last|second
        study|exam|examination|film|image|radiograph|view, current""",
    (Tag.WAS, ""): """
        was|were|terminated|ended|lay|measured|initially|originally,
        first|initial image|film|radiograph|view""",
    (Tag.WAS, "had"): "had",
    (Tag.PREVIOUSLY, ""): "previously|formerly|prev, used to, last measured|seen, history|hx of",
    (Tag.EARLIER, ""): """
        prior|previous|earlier|yesterday|preceding|old|former|ago, outside film|study|radiograph,
        last time""",
    (Tag.COMPARED, ""): "compared|comparison|since|than|versus|vs|cf, relative|compared to|with",
    (Tag.SHOULD, ""): """
        should|recommend|recommends|recommendation|suggest|advise|consider|needs|need|requires|requiring,
        please|pls|must,
        could|ought|rec|warrants|failed|attempted|unsuccessful|plan|plans|planning|pending|awaiting,
        anticipated|consideration, can, may|might benefit|need|require, prior to, ready for,
        advised|asked|told to""",
    (Tag.SHOULD, "would"): "would|will, may|might help|improve",
    (Tag.BEFORE, ""): "before|pre",
    (Tag.ADVISED, ""): """
        recommended|advised|suggested|advisable|needed|required|warranted|indicated|necessary|considered,
        desirable, planned|prudent|beneficial|helpful|requested""",
    (Tag.SO_THAT, ""): """
        so that, in order to, to place|achieve|bring|position|put|avoid|prevent|ensure, target|goal|aim,
        risk|risking|risks, ideal|optimal|desired|normal|recommended|usual range|distance, normally,
        ideally, aiming for,
        ideal|optimal|desired|recommended|preferred position|location|placement|positioning is|would""",
    (Tag.SO_THAT, "reach"): "to reach|lie|sit|end|terminate|rest",
    (Tag.IF, ""): "if|unless|whether",
    (Tag.REQUEST, ""): """
        evaluate|eval|assess|check|confirm|verify|query|recheck|evaluation|assessment, rule out, r / o""",
    (Tag.NO, ""): """
        no|without|neither|nor, absence of, not have|see|identify|visualize|visualise|appreciate,
        negative for,
        free of, w / o""",
    (Tag.NOT, ""): "not|never|cannot, isn|aren|hasn|wasn|doesn|don t, rather than",
    (Tag.NO_LONGER, ""): "no longer|more",
    (Tag.UNCERTAIN, ""): """
        possible|possibly|questionable|uncertain|unclear|equivocal|indeterminate|perhaps|either,
        may|might|could represent|reflect, cannot|not excluded|exclude|determine|tell|distinguish""",
    (Tag.CORRECTION, ""): """
        correction|actually|error|erroneously|incorrectly|typo|typographical, in fact,
        should read|say|state, should have read|said|stated""",
    (Tag.MISTAKEN, ""): """

               described|reported|labeled|labelled|misidentified|interpreted|misinterpreted|identified|dictated|stated
        as, mistaken for, referred to as, thought to""",
    (Tag.EXCEPT, ""): "except for?, besides, apart|aside from, other than, with exception of",
    (Tag.AND, ""): "and|&|+|/|plus|including, as well as, along|together with",
    (Tag.OR, ""): "or",
    (Tag.WITH, ""): "with|for, w /",
    (Tag.COMMA, ""): "comma",
    (Tag.COMMA, "all"): "comma both|all|each",
    (Tag.STOP, ""): """
        ;|but|however|while|whereas|although|though|leaving|after|following|post, status post, s / p""",
    (Tag.COLON, ""): ":|=",
    (Tag.OPEN, ""): "(|[",
    (Tag.CLOSE, ""): ")|]",
    (Tag.RESPECTIVELY, ""): "respectively",
    (Tag.WORD, ""): """
        not well|fully|completely|optimally|adequately seen|visualized|visualised|demonstrated,
        to|may|might removed|discontinued|extubated, as recommended|advised|suggested|requested,
        ok|okay|fine|good|satisfactory to|for use, pa and lateral,
        year|years|yr|month|months|week|weeks|day|days old, high|low flow|grade|density|dose""",
    (Tag.IGNORED, ""): """
        s|vein|veins|side|interval|all|both|that|large|upper|lower|proximal|distal|lumen|dual|double,
        single|triple|by,
        as|rather|french|fr|evidence|sign|signs|any|exactly|less|more|least|too|well|far|then|so|main|yes,
        no|not? less|more|greater|closer than, at least|most, evidence|sign|signs of,
        arrow|arrows|arrowhead|arrowheads,
        white|black|red|yellow|blue|green|solid|open|thin|thick arrow|arrows|arrowhead""",
}
