"""Phrases for anatomy and spatial relations."""

from inference.reports.vocabulary.tags import PhraseTable, Tag

_SVC = "svc, superior vena|venae cava|caval"
_ATRIUM = "ra, right|r|rt? atrium|atrial"
_ACROSS = "cross|crosses|crossed|crossing|across|through|traverses|traversed|traversing"
_BRACHIOCEPHALIC = "brachiocephalic|innominate|bcv, brachio cephalic"


def _build_junction_pattern(first: str, second: str) -> str:
    """Return a pattern for every phrasing of the junction of the vessels `first` and `second`."""
    pairs = [(a, b) for a in first.split(",") for b in second.split(",")]
    return ",".join(
        f"junction|confluence|transition of|between {a} and|with|/ {b}, {a} /|to|and? {b} junction|confluence"
        for pair in pairs
        for a, b in (pair, pair[::-1])
    )


ANATOMY: PhraseTable = {
    (Tag.SIDE, "right"): "right|rt|r",
    (Tag.SIDE, "left"): "left|lt|l",
    (Tag.SIDE, "both"): """
        bilateral|bilaterally|bilat, b / l, right and left, left and right, both sides, each side""",
    (Tag.ZONE, "svc"): f"{_SVC}, vena cava, superior vena|cava, superior caval vein, s v c",
    (Tag.ZONE, "cavoatrial"): f"""
        caj|scaj|acj, superior? cavoatrial|atriocaval|cavalatrial junction?,
        superior? cavo|caval|cava atrial junction?, atrio|atrial caval junction?, ca junction, svc /? ra,
        {_build_junction_pattern(_SVC, _ATRIUM)}""",
    (Tag.ZONE, "right_atrium"): "ra|atrium|intraatrial, right|r|rt|intra atrium|atrial",
    (Tag.ZONE, "right_ventricle"): "rv|rvot, right|r|rt ventricle|ventricular, pulmonary outflow tract",
    (Tag.ZONE, "brachiocephalic"): f"{_BRACHIOCEPHALIC}, {_build_junction_pattern(_BRACHIOCEPHALIC, _SVC)}",
    (Tag.ZONE, "subclavian"): "subclavian|scv|sc|subclav|scl, sub clavian",
    (Tag.ZONE, "jugular"): "ij|ijv|ej|jugular|transjugular, internal|external|int jugular|jug, i j",
    (Tag.ZONE, "azygos"): "azygos|azygous|azygus",
    (Tag.ZONE, "axillary"): "axillary|axilla",
    (Tag.ZONE, "pulmonary_artery"): """
        rpa|lpa|mpa, pulmonary|pulm|interlobar|lobar artery|arteries|trunk|arterial,
        main|right|left|r|l|proximal|distal pa, right|left main|descending|interlobar pa""",
    (Tag.ZONE, "ivc"): "ivc, inferior vena cava, inferior cavoatrial junction",
    (Tag.ZONE, "tricuspid_valve"): "tricuspid valve|annulus|orifice|plane?",
    (Tag.ZONE, "pulmonary_valve"): "pulmonary|pulmonic valve",
    (Tag.ZONE, "across_tricuspid_valve"): f"""
        {_ACROSS} tricuspid valve|annulus?, {_ACROSS} plane|level of tricuspid valve|annulus,
        ventricular side of tricuspid valve|annulus""",
    (Tag.ZONE, "across_pulmonary_valve"): f"{_ACROSS} pulmonary|pulmonic valve",
    (Tag.ZONE, "other"): """
        aorta|carotid|paramediastinal|mediastinum|extravascular|intrapleural|hemiazygos|liver,
        intraarterial, aortic arch|knob|knuckle,
        subclavian|brachiocephalic|innominate|vertebral|axillary artery, coronary sinus,
        pleural space|cavity, internal mammary|thoracic, superior intercostal,
        intercostal|hepatic|portal|thyroid|vertebral|pulmonary vein,
        pericardiophrenic|pericardiacophrenic, lateral thoracic, left atrium|ventricle, intra arterial,
        arterial placement|position|course|cannulation, ductus venosus, iliac""",
    (Tag.ENTRY, "arm"): "arm|basilic|cephalic|brachial|antecubital|ue, upper extremity|limb|arm",
    (Tag.ENTRY, "jugular"): "neck|cervical",
    (Tag.ENTRY, "femoral"): "femoral|groin|saphenous|transfemoral|leg, lower extremity|limb",
    (Tag.ENTRY, ""): "chest|pectoral|infraclavicular|hemithorax|thoracic|subcutaneous, chest wall",
    (Tag.CARINA, ""): "carina|carinal, tracheal bifurcation, bifurcation of trachea, bifurcation",
    (Tag.MAINSTEM, ""): """
        mainstem|rmb|lmb|rmsb|lmsb|endobronchial|bronchus|bronchial|intrabronchial, main stem|bronchus,
        right|left main, bronchus intermedius""",
    (Tag.TRACHEA, ""): "trachea|midtrachea|tracheal|midtracheal|airway, tracheal air column",
    (Tag.LANDMARK, ""): """
        clavicle|clavicles|clavicular|cords|glottis|larynx|cricoid|teeth|incisors|lips|lip|diaphragm,
        stomach|gej, thoracic inlet, sternal notch, ge|gastroesophageal|oesophageal|esophageal junction,
        esophagus|oesophagus,
        hypopharynx|pharynx|pylorus|duodenum|rib|vertebra|vertebral|hilum|midline|skin|stoma|cuff|valve""",
    (Tag.SUBJECT, ""): """
        lung|lungs|heart|cardiac|cardiomediastinal|cardiomegaly|silhouette|contour|contours|volumes,
        aeration|inflation,
        inspiration|inspiratory|penetration|exposure|expansion|pneumothorax|pneumothoraces|ptx|effusion,
        effusions,
        opacity|opacities|opacification|consolidation|atelectasis|collapse|edema|oedema|infiltrate,
        infiltrates,
        nodule|nodules|mass|lesion|node|nodes|lymphadenopathy|adenopathy|granuloma|tumor|tumour|pneumonia,
        emphysema,
        fracture|fractures|bones|osseous|hemidiaphragm|vasculature|congestion|pneumomediastinum|hematoma,
        haematoma,
        stenosis|narrowing|calcification|calcifications|calcified|complication|complications|hemothorax,
        haemothorax,
        tortuous|unfolded|enlarged|enlargement|widened|widening|dilated|prominent|prominence|thrombus,
        thrombosis, plugging|secretions|bullet, foreign body, mucus|mucous plug, soft tissue|tissues,
        subcutaneous gas|air""",
    (Tag.ABOVE, ""): """
        above|abv|supra|>,
        superior|sup|cranial|cephalad|proximal|rostral|superiorly|cranially|proximally to|of|from,
        cephalad|cranial, short|shy|clear|north of, up from, higher than""",
    (Tag.BELOW, ""): """
        below|beyond|past|beneath|under|blw,
        inferior|inf|caudal|caudad|distal|inferiorly|caudally|distally to|of, lower than""",
    (Tag.FROM, ""): "from|off, away from, out of",
    (Tag.AT, ""): """
        at|@|on|abuts|abutting|touches|touching|contacts|contacting|against, level with,
        at or above|below|near|beyond""",
    (Tag.IN, ""): """
        in|into|within|inside|over|overlying|overlies|overlie|overlaps|projected|superimposed|down,
        cannulates|cannulating|intubates|intubating""",
    (Tag.IN, "along"): "along",
    (Tag.TO, ""): "down? to, ->",
    (Tag.OF, ""): "of",
    (Tag.VIA, ""): """
        via|through|thru|using|traverses|traversing|accessing,
        inserted|introduced|placed|entering|enters from|via|through, inserted in|into|at, by way of,
        entry|insertion|access site, entry|access""",
    (Tag.NEAR, ""): "near|almost|nearly|approaching|approaches|nearing, close to, in proximity to",
    (Tag.TOWARD, ""): """
        toward|towards, directed|pointing|points|aimed|aiming|angled|oriented|heading at|to|toward|towards""",
    (Tag.BESIDE, ""): """
        alongside|beside|behind|parallels|paralleling, adjacent|next|parallel|lateral|medial to,
        lies|lying|sits alongside|beside, lies|lying parallel to, obscured|hidden by""",
    (Tag.DISTANCE, ""): "distance|gap|clearance|separation",
}

# Words that expand to two terms.
EXPANSIONS = {
    "rij": "right ij",
    "lij": "left ij",
    "rijv": "right ij",
    "lijv": "left ij",
    "rsc": "right subclavian",
    "lsc": "left subclavian",
    "rscv": "right subclavian",
    "lscv": "left subclavian",
    "rue": "right arm",
    "lue": "left arm",
    "supracarinal": "above carina",
    "infracarinal": "below carina",
}
