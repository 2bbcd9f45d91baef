"""Phrases for tubes, lines, and other devices that could be confused with them."""

from inference.reports.vocabulary.tags import PhraseTable, Tag

DEVICES: PhraseTable = {
    (Tag.ETT, ""): """
        ett|etts|oett|nett|ettube|dlt, et|endotracheal|endotrach|orotracheal|nasotracheal|intratracheal,
        endo|oro|naso|intra tracheal|trach, e t t?, in|and|end|into tracheal tube,
        tracheal|breathing|ventilation|intubation|endobronchial|airway|eg|80 tube|tubes,
        endotracheal|orotracheal|nasotracheal|et catheter|cannula|airway, artificial airway,
        double|dual lumen tube, tracheal and|/ gastric|nasogastric|enteric|orogastric|feeding tubes""",
    (Tag.INTUBATED, ""): """
        intubated|intubation|reintubated|reintubation|tubed, re intubated|intubation,
        endotracheal|tracheal|orotracheal|nasotracheal|et intubation""",
    (Tag.INTUBATED, "mainstem"): """
        mainstem|endobronchial|bronchial|bronchus|selective bronchus|bronchial? intubation,
        right|left? main stem|bronchus|bronchial bronchus|bronchial? intubation""",
    (Tag.INTUBATED, "never"): "nonintubated|unintubated, non intubated",
    (Tag.INTUBATED, "elsewhere"): "esophageal|oesophageal intubation",
    (Tag.EXTUBATED, ""): "extubated|extubation|detubated, self|auto extubated|extubation",
    (Tag.TRACHEOSTOMY, ""): """
        tracheostomy|tracheotomy|trach|trache|trachy|laryngectomy|shiley|bivona|cricothyroidotomy
        tube|cannula|catheter|device|appliance?, tracheal cannula|canula|stent, montgomery t? tube""",
    (Tag.TUBE, ""): "tube|tubes|tubing",
    (Tag.LINE, "picc"): """
        picc|piccs|pic|powerpicc, pick line|catheter, p i c c, long line,
        peripherally|peripheral|percutaneously inserted|placed|introduced central venous?
        catheter|catheters|line|lines, peripherally inserted venous? catheter|line,
        percutaneous intravenous? central venous? catheter, peripheral central venous? catheter|line""",
    (Tag.LINE, "cvc"): """
        cvc|cvcs|cvl|cvls|cvad|cvp|hickman|broviac|groshong|hohn|powerline|uvc|tlc|cicc,
        central|cv venous|vein?
        line|lines|catheter|catheters|cath|access|cannula|catheterization|catheterisation,
        central venous access device, central venous pressure line|catheter,
        central iv|intravenous line|catheter, umbilical venous|vein catheter|line,
        triple|quad|quadruple lumen catheter|line|cath""",
    (Tag.LINE, "port"): """
        port|ports|portacath|portacaths|portocath|portcath|mediport|medport|powerport|infusaport,
        chemoport|tivad, porta|porto|port cath|catheter,
        medi|power|infusa|infuse|chemo|infusion|injection port,
        implantable|implanted venous|vascular? access device|port|system""",
    (Tag.LINE, "dialysis"): """
        dialysis|hemodialysis|haemodialysis|hd|crrt|cvvh|apheresis|pheresis|plasmapheresis|hemofiltration|haemofiltration
        central? venous? catheter|catheters|line|lines|cath|access|cannula|cvc,
        catheter|line for dialysis|hemodialysis|haemodialysis,
        permcath|permacath|vascath|quinton|mahurkar|tesio|trialysis|shaldon|sheldon|palindrome|hemosplit,
        tdc, perm|perma|vas|vasc|ash cath|catheter|split""",
    (Tag.LINE, "pa_catheter"): """
        swan|swann|swanganz|sgc|pac, swan|swann ganz|gantz|gans,
        pulmonary artery|arterial flotation|pressure? catheter|catheters|line|cath,
        pa|sg catheter|line|cath, right heart catheter, thermodilution catheter""",
    (Tag.CATHETER, ""): "catheter|catheters|cath",
    (Tag.CATHETER, "line"): "line|lines",
    (Tag.CATHETER, "venous"): """
        venous|intravenous|vascular|infusion catheter|catheters|line|lines, vascular|venous access""",
    (Tag.CATHETER, "sheath"): "sheath|sheaths|introducer|cordis",
    (Tag.OTHER_DEVICE, "tube"): """
        ng|ngt|og|ogt|nj|njt|dht|dobhoff|dobbhoff|ryle|ryles|corpak|keofeed|levin|peg|blakemore|minnesota,
        sengstaken,
        nasogastric|orogastric|nasoenteric|oroenteric|enteric|nasojejunal|nasoduodenal|esophagogastric,
        gastrostomy, naso|oro gastric|enteric|jejunal, salem sump, thoracostomy, tube thoracostomy,
        gastric|feeding|enteral|chest|pleural|mediastinal|drainage|intercostal|stomach|suction|sump|g|j|gj
        tube|tubes,
        esophageal|oesophageal|transesophageal|nephrostomy|jejunostomy|oxygen|ventilator|t
        tube|tubes|tubing""",
    (Tag.OTHER_DEVICE, "catheter"): """
        drain|drains|pigtail|pigtails|pleurx|icc|icd|jp|penrose|redivac|hemovac|thoracocath|uac,
        jackson pratt, pig tail, blake drain|drains|tube, chest|pleural|intercostal drain|drains|pigtail,
        pleural|intercostal|chest|drainage|epidural|peritoneal|pericardial|mediastinal|suction|feeding|intrathecal
        catheter|catheters,
        nephrostomy|cholecystostomy|thoracentesis|thoracocentesis|paracentesis|pericardiocentesis|abdominal|subphrenic
        catheter|catheters,
        pacing|foley|urinary|biliary|ventriculoperitoneal|vp|midline|arterial|ablation|paravertebral|balloon|gastric
        catheter|catheters|line|lines, umbilical artery|arterial catheter|line,
        peritoneal dialysis catheter, peripheral iv|intravenous|venous? line|catheter""",
    (Tag.OTHER_DEVICE, "ported_implant"): """
        gastric|lap|laparoscopic|bariatric band|banding, lapband|lagb, expander|expanders,
        intrathecal|baclofen|pain|insulin pump, breast implant|implants|prosthesis, shunt""",
    (Tag.OTHER_DEVICE, ""): """
        aicd|ppm|pacemaker|pacer|defibrillator|lead|leads|wire|wires,
        guidewire,
        electrode|electrodes|probe|probes|stent|stents|stimulator|generator|clip|clips|filter|mask,
        blocker,
        iabp|impella|lvad|ecmo|cannula|cannulas|cannulae|avalon|lma|marker|recorder|thermometer,
        balloon pump, side port|ports|hole|holes, sideport|sidehole, proximal port,
        laryngeal mask airway?,
        peritoneal|intraperitoneal|pleural|intrathecal|gastric|laparoscopic|laparoscopy|trocar|drainage|suction
        port|ports,
        ecg|ekg|monitoring line|lines, oropharyngeal|nasopharyngeal|supraglottic airway""",
    (Tag.ALL_DEVICES, ""): """
        lines|line|catheters and|or|/? tubes|tube, tubes|tube and|or|/? lines|line|catheters,
        support|supportive|supporting|medical|monitoring
        device|devices|apparatus|hardware|equipment|tubes, life support devices|lines|apparatus,
        support|supporting lines, devices, all tubes, airway device|devices,
        lines|tubes comma|/ tubes|lines|catheters|drains comma|/? and|or?
        devices|drains|hardware|wires|catheters|lines|tubes""",
    (Tag.WORD, "fibrin"): "fibrin sheath|sleeve",
    (Tag.WORD, ""): """
        pre|before|prior|previous|failed|attempted|difficult|prolonged|impending|possible endotracheal?
        intubation|extubation, et al|cetera, port site|sites, in line with,
        pleural|suture|staple|septal|kerley|b|fracture|fluid|midaxillary|midclavicular|paraspinal|paratracheal|white
        line|lines, junction|dotted|dashed|lucent|skin|hair|first|base line|lines,
        axillary line, swan neck, nerve sheath, tube feed|feeds|feeding, x ray tube""",
}

# Long words that are often misspelt by one letter, and that have no similar word.
FUZZY_MATCH_WORDS = """
    endotracheal orotracheal nasotracheal tracheostomy nasogastric orogastric subclavian jugular
    brachiocephalic innominate cavoatrial catheter hemodialysis dialysis satisfactory terminates
    centimeters centimetres millimeters millimetres extubated mainstem bronchus superior ventricle
    pulmonary previously appropriate withdrawn recommend approximately"""
MISSPELLINGS = {
    **dict.fromkeys(
        ["corina", "karina", "carnia", "carena", "carinia", "crina", "carrina", "carine"], "carina"
    ),
    **dict.fromkeys(["abve", "abov", "aboce", "abvoe"], "above"),
    **dict.fromkeys(["rigth", "rihgt", "rght"], "right"),
    **dict.fromkeys(["tueb", "tub", "tbue"], "tube"),
    **dict.fromkeys(["remved", "removd", "remvoed"], "removed"),
}
